# Prometheus alerts for dibs. They expect the scrape job to be named dibs.
groups:
  - name: dibs
    rules:
      - alert: DibsDown
        expr: absent(up{job="dibs"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No dibs node answers a scrape.

      - alert: DibsNodeDown
        expr: up{job="dibs"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer a scrape."

      - alert: DibsDatabaseDown
        expr: dibs_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, and answers 503."

      - alert: DibsRequestsFailing
        expr: |
          sum by (job, instance) (rate(dibs_http_problems_total{reason=~"unavailable|overloaded|internal"}[5m]))
            / sum by (job, instance) (rate(dibs_http_request_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests. Its log says why."

      - alert: DibsChecksSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(dibs_http_request_duration_seconds_bucket{method="GET", path="/v1/check"}[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "On {{ $labels.instance }}, one check in a hundred takes over 250 ms."

      - alert: DibsFilterNotReady
        expr: dibs_filter_ready == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no filter, so its checks go to the database."

      - alert: DibsFilterOverfull
        expr: dibs_filter_fill_ratio > 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The filter of {{ $labels.instance }} is past its capacity, and has not been rebuilt."

      - alert: DibsLogLagging
        expr: dibs_log_lag_seconds > 30
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is behind the change log, so its checks go to the database."

      - alert: DibsTicketStuck
        expr: max by (job) (dibs_tickets_oldest_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A write has been pending for minutes, and keeps its name taken. Look for a transaction left open.
