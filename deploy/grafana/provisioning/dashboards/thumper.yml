apiVersion: 1
providers:
  - name: thumper
    folder: Thumper
    type: file
    options:
      path: /usr/share/thumper/dashboards # the files of dashboards/json
