# Builds the archives, the Debian packages and their checksums in dist/. docs/install.md has the commands.
version: 2
project_name: dibs

env:
  - CGO_ENABLED=0

before:
  hooks:
    - packaging/prepare.sh

builds:
  - main: ./cmd/dibs
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: -s -w -X main.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    builds_info: &root { owner: root, group: root }
    format_overrides:
      - { goos: windows, formats: [zip] }
    files:
      - { src: README.md, info: *root }
      - { src: CHANGELOG.md, info: *root }
      - { src: docs, info: *root }
      - { src: build/completions/*, dst: completions, strip_parent: true, info: *root }
      - { src: build/THIRD-PARTY-NOTICES.txt, strip_parent: true, info: *root }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    section: web
    priority: optional
    maintainer: The dibs project
    description: |-
      username availability service
      Answers "is this username free?" at every keystroke, from a Bloom filter in
      front of a database, and decides who wins each name.
    dependencies: [passwd]
    umask: 0o022
    scripts:
      postinstall: packaging/debian/postinst
      preremove: packaging/debian/prerm
      postremove: packaging/debian/postrm
    contents:
      - { src: packaging/dibs.service, dst: /lib/systemd/system/dibs.service }
      # It may hold a database's password.
      - { src: packaging/dibs.env, dst: /etc/default/dibs, type: config, file_info: { mode: 0o600 } }
      - { src: build/completions/dibs.bash, dst: /usr/share/bash-completion/completions/dibs }
      - { src: build/completions/dibs.zsh, dst: /usr/share/zsh/vendor-completions/_dibs }
      - { src: build/completions/dibs.fish, dst: /usr/share/fish/vendor_completions.d/dibs.fish }
      - { src: build/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/dibs/copyright }
      - { src: README.md, dst: /usr/share/doc/dibs/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/dibs/CHANGELOG.md }
      - { src: docs, dst: /usr/share/doc/dibs/docs, type: tree }
      - { src: packaging/alerts.yaml, dst: /usr/share/doc/dibs/examples/alerts.yaml }

checksum:
  name_template: SHA256SUMS

# Nothing is published.
changelog:
  disable: true
release:
  disable: true
