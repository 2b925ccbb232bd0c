#!/usr/bin/env bash
# Builds the release archives, the Debian packages and their checksums in dist/.
#
#   packaging/release.sh VERSION [OS/ARCH]...
#
# It needs Go, GNU tar, zip and dpkg-deb.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${1:-}
version=${version#v}
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	echo "usage: $0 VERSION [OS/ARCH]...   with a VERSION like 1.2.0 or 1.2.0-rc.1" >&2
	exit 2
fi
shift
(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}

dist=$PWD/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"
export CGO_ENABLED=0

# licence_files prints the licence files that cover the packages linked for $GOOS/$GOARCH: those of each package's
# folder, and of every folder above it within its module.
licence_files() {
	go list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module.Path}}@{{.Module.Version}}|{{.Module.Dir}}|{{.Dir}}{{end}}' ./cmd/dibs |
		while IFS='|' read -r module root dir; do
			while [[ $dir == "$root"* ]]; do
				echo "$module|$root|$dir"
				dir=${dir%/*}
			done
		done | sort -u |
		while IFS='|' read -r module root dir; do
			files=$(find "$dir" -maxdepth 1 -type f ! -name '*.go' \
				\( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) | sort)
			if [[ -n $files ]]; then
				while read -r file; do echo "$module${file#"$root"}|$file"; done <<<"$files"
			elif [[ $dir == "$root" ]]; then
				echo "$module has no licence file" >&2
				exit 1
			fi
		done
}

notices() {
	cat packaging/notices.txt
	{
		echo "Go $(go env GOVERSION)/LICENSE|$(go env GOROOT)/LICENSE"
		licence_files
	} | while IFS='|' read -r title file; do
		printf '\n\n======== %s\n\n' "$title"
		cat "$file"
	done
}

# debian FOLDER packs a Linux release's folder as a Debian package.
debian() {
	local from=$1 root=$work/deb-$GOARCH
	install -D "$from/dibs" "$root/usr/bin/dibs"
	install -Dm644 "$from/completions/dibs.bash" "$root/usr/share/bash-completion/completions/dibs"
	install -Dm644 "$from/completions/dibs.zsh" "$root/usr/share/zsh/vendor-completions/_dibs"
	install -Dm644 "$from/completions/dibs.fish" "$root/usr/share/fish/vendor_completions.d/dibs.fish"
	install -Dm644 "$from/THIRD-PARTY-NOTICES.txt" "$root/usr/share/doc/dibs/copyright"
	cp -R "$from/README.md" "$from/docs" "$root/usr/share/doc/dibs/"
	install -Dm644 packaging/dibs.service "$root/lib/systemd/system/dibs.service"
	install -Dm600 packaging/dibs.env "$root/etc/default/dibs"

	install -Dt "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
	echo /etc/default/dibs >"$root/DEBIAN/conffiles"
	{
		cat packaging/debian/control
		echo "Version: ${version/-/\~}" # a tilde sorts a pre-release before its release
		echo "Architecture: $GOARCH"
		echo "Installed-Size: $(du -sk "$root" | cut -f1)"
	} >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/dibs_${version}_$GOARCH.deb" >/dev/null
}

mkdir "$work/completions"
go build -trimpath -o "$work/host" ./cmd/dibs
for shell in bash zsh fish; do
	"$work/host" completion $shell >"$work/completions/dibs.$shell"
done
"$work/host" completion powershell >"$work/completions/dibs.ps1"

for target; do
	export GOOS=${target%/*} GOARCH=${target#*/}
	name=dibs_${version}_${GOOS}_$GOARCH
	echo "building $name" >&2
	mkdir "$work/$name"
	go build -trimpath -ldflags "-s -w -X main.release=v$version" -o "$work/$name/" ./cmd/dibs
	cp -R README.md docs "$work/completions" "$work/$name/"
	notices >"$work/$name/THIRD-PARTY-NOTICES.txt"
	if [[ $GOOS == windows ]]; then
		rm -f "$dist/$name.zip"
		(cd "$work" && zip -qr "$dist/$name.zip" "$name")
	else
		tar -C "$work" --owner=0 --group=0 -czf "$dist/$name.tar.gz" "$name"
	fi
	if [[ $GOOS == linux ]]; then
		debian "$work/$name"
	fi
done

cd "$dist"
sha256sum "dibs_${version}_"* | tee SHA256SUMS
