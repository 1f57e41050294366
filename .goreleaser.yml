version: 2
project_name: thumper

before:
  hooks: [deploy/packaging/completions]

git:
  # That module has its own versions. The glob misses a tag on the current commit, so make release sets the tag.
  ignore_tags: ["hooks/*"]

builds:
  - main: ./cmd/thumper
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    wrap_in_directory: true
    files:
      - LICENSE
      - README*
      - thumper.schema.json
      - docs
      - dashboards/json
      - deploy/grafana
      - deploy/prometheus
      - deploy/slack
      - deploy/systemd
      - deploy/web.yml
      - {src: "bin/completions/*", dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Checks RabbitMQ queues against their contracts and alerts their owners
    homepage: https://github.com/thumper/thumper
    maintainer: The Thumper project
    section: net
    recommends: [ca-certificates]
    scripts:
      postinstall: deploy/packaging/postinst
      preremove: deploy/packaging/prerm
    contents:
      - {src: deploy/systemd/thumper.service, dst: /usr/lib/systemd/system/thumper.service, file_info: &public {mode: 0644}}
      - {src: deploy/systemd/thumper.yml, dst: /etc/thumper/thumper.yml, type: config|noreplace, file_info: *public}
      - {src: deploy/systemd/thumper.env, dst: /etc/thumper/thumper.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: bin/completions/thumper.bash, dst: /usr/share/bash-completion/completions/thumper, file_info: *public}
      - {src: bin/completions/thumper.zsh, dst: /usr/share/zsh/vendor-completions/_thumper, file_info: *public}
      - {src: bin/completions/thumper.fish, dst: /usr/share/fish/vendor_completions.d/thumper.fish, file_info: *public}
      - {src: "dashboards/json/*.json", dst: /usr/share/thumper/dashboards/, file_info: *public}
      - {src: deploy/prometheus/rules.yml, dst: /usr/share/thumper/prometheus/rules.yml, file_info: *public}
      - {src: deploy/web.yml, dst: /usr/share/doc/thumper/examples/web.yml, file_info: *public}
      - {src: LICENSE, dst: /usr/share/doc/thumper/copyright, file_info: *public}

checksum:
  name_template: checksums.txt
