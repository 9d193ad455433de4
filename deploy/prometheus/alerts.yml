# Each web process reports the whole site's figures, hence `max`. Only its requests are its own.
groups:
  - name: trodden
    rules:
      - alert: TroddenWebDown
        expr: up{job=~"trodden.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The web role at {{ $labels.instance }} does not answer, or refuses the key."

      - alert: TroddenRedisDown
        expr: min by (job) (trodden_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis does not answer. Slates are served without visitors' histories.

      - alert: TroddenKafkaDown
        expr: max by (job) (trodden_alarms_open{kind="kafka"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka does not answer. Views are not being recorded.

      - alert: TroddenOutOfSpace
        expr: max by (job, kind) (trodden_alarms_open{kind=~"memory|disk"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Redis or Kafka is running out of {{ $labels.kind }}. `trodden status` says more."

      - alert: TroddenNoWorker
        expr: max by (job) (trodden_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Events wait in Kafka until retention deletes them.

      - alert: TroddenEventsExpired
        expr: max by (job) (increase(trodden_expired_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka's retention has deleted events before they were learned.

      - alert: TroddenRequestsFail
        expr: |
          sum by (job) (rate(trodden_http_request_duration_seconds_count{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (job) (rate(trodden_http_request_duration_seconds_count{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail."

      - alert: TroddenSlatesSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(trodden_http_request_duration_seconds_bucket{route="/v1/recommend"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one slate in a hundred takes over 250 ms.

      - alert: TroddenOutputStuck
        expr: max by (job) (trodden_unsent_commits) > 200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Slates are piling up in Redis, and are not reaching Kafka.

      - alert: TroddenFeedTrouble
        expr: max by (job, kind) (trodden_alarms_open{kind!~"shift|kafka|memory|disk"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} alarm is open. `trodden status` says more."

      - alert: TroddenVisitorsShifted
        expr: max by (job) (trodden_alarms_open{kind="shift", source="live"}) > 0
        labels: {severity: info}
        annotations:
          summary: Visitors' behaviour has shifted. The dashboard says what moved.
