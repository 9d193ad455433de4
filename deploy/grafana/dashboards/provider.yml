apiVersion: 1
providers:
  - name: trodden
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
