#!/usr/bin/env bash
# Writes to build/ what a release holds beside the program: shell completions and the dependencies' licence notices.
# GoReleaser runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

# linked prints the module, its folder and the package's folder, for each package of a dependency on any system.
linked() {
	for system in linux darwin windows; do
		GOOS=$system go list -deps \
			-f '{{if and .Module (not .Module.Main)}}{{.Module.Path}}@{{.Module.Version}}|{{.Module.Dir}}|{{.Dir}}{{end}}' ./cmd/dibs
	done
}

# licence_files prints the licence files of each package's folder, and of every folder above it within its module.
licence_files() {
	linked |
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

mkdir -p build/completions
notices >build/THIRD-PARTY-NOTICES.txt
go build -trimpath -o build/host ./cmd/dibs # with the release's flags, so that it shares their cache
for shell in bash zsh fish; do
	build/host completion $shell >build/completions/dibs.$shell
done
build/host completion powershell >build/completions/dibs.ps1
