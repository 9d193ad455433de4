# For `promtool test rules`. Trouble starts at minute 20, and two web processes report it.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="trodden", instance="a"}', values: 1x19 0x30}
      - {series: 'up{job="other", instance="c"}', values: 0x50}
      - {series: 'trodden_redis_up{job="trodden", instance="a"}', values: 1x9 0 1x39}
      - {series: 'trodden_redis_up{job="trodden", instance="b"}', values: 1x19 0x30}
      - {series: 'trodden_workers{job="trodden", instance="a"}', values: 2x8 0 0 2x8 0x30}
      - {series: 'trodden_workers{job="trodden", instance="b"}', values: 2x8 0 0 2x8 0x30}
      - {series: 'trodden_expired_total{job="trodden", instance="a"}', values: 7x19 9x30}
      - {series: 'trodden_unsent_commits{job="trodden", instance="a"}', values: 3x19 300x30}
      - {series: 'trodden_alarms_open{job="trodden", source="live", kind="kafka"}', values: 0x19 1x30}
      - {series: 'trodden_alarms_open{job="trodden", source="live", kind="disk"}', values: 0x19 1x30}
      - {series: 'trodden_alarms_open{job="trodden", source="live", kind="lag"}', values: 0x19 1x30}
      - {series: 'trodden_alarms_open{job="trodden", source="live", kind="refit"}', values: 0x50}
      - {series: 'trodden_alarms_open{job="trodden", source="live", kind="shift"}', values: 0x19 1x30}
      - {series: 'trodden_alarms_open{job="trodden", source="replay", kind="shift"}', values: 1x50}
      - series: 'trodden_http_request_duration_seconds_count{job="trodden", route="/v1/recommend", status="200"}'
        values: 0+900x50
      - series: 'trodden_http_request_duration_seconds_count{job="trodden", route="/v1/events", status="503"}'
        values: 0+1x19 119+100x30
      - series: 'trodden_http_request_duration_seconds_count{job="trodden", route="/readyz", status="503"}'
        values: 0+100x50
      - series: 'trodden_http_request_duration_seconds_bucket{job="trodden", route="/v1/recommend", le="0.25"}'
        values: 0+900x19 17900+800x30
      - series: 'trodden_http_request_duration_seconds_bucket{job="trodden", route="/v1/recommend", le="0.5"}'
        values: 0+900x50
      - series: 'trodden_http_request_duration_seconds_bucket{job="trodden", route="/v1/recommend", le="+Inf"}'
        values: 0+900x50

    promql_expr_test:
      # Before that, blips and a replayed shift fire nothing.
      - expr: count_over_time(ALERTS{alertstate="firing"}[19m])
        eval_time: 19m
        exp_samples: []
      - expr: count by (alertname, severity, kind) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="TroddenWebDown", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenRedisDown", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenKafkaDown", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenOutOfSpace", severity="critical", kind="disk"}', value: 1}
          - {labels: '{alertname="TroddenNoWorker", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenEventsExpired", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenRequestsFail", severity="critical"}', value: 1}
          - {labels: '{alertname="TroddenSlatesSlow", severity="warning"}', value: 1}
          - {labels: '{alertname="TroddenOutputStuck", severity="warning"}', value: 1}
          - {labels: '{alertname="TroddenFeedTrouble", severity="warning", kind="lag"}', value: 1}
          - {labels: '{alertname="TroddenVisitorsShifted", severity="info"}', value: 1}

    alert_rule_test:
      - alertname: TroddenRequestsFail
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: trodden, severity: critical}
            exp_annotations: {summary: 10% of API requests fail.}
