# promtool test rules packaging/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy node raises nothing, even while it turns bad requests away
    interval: 1m
    input_series:
      - { series: 'up{job="dibs"}', values: 1+0x70 }
      - { series: 'dibs_database_up{job="dibs"}', values: 1+0x30 0 1+0x38 }
      - { series: 'dibs_filter_ready{job="dibs"}', values: 1+0x70 }
      - { series: 'dibs_filter_fill_ratio{job="dibs"}', values: 0.9+0x70 }
      - { series: 'dibs_log_lag_seconds{job="dibs"}', values: 1+0x70 }
      - { series: 'dibs_tickets_oldest_seconds{job="dibs"}', values: 2+0x70 }
      - { series: 'dibs_http_problems_total{job="dibs", reason="taken"}', values: 0+500x70 }
      - { series: 'dibs_http_problems_total{job="dibs", reason="internal"}', values: 0+1x70 }
      - { series: 'dibs_http_request_duration_seconds_count{job="dibs"}', values: 0+1000x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="0.25"}', values: 0+999x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="1"}', values: 0+1000x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="+Inf"}', values: 0+1000x70 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: [] }

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="dibs"}', values: 0+0x70 }
      - { series: 'dibs_database_up{job="dibs"}', values: 0+0x70 }
      - { series: 'dibs_filter_ready{job="dibs"}', values: 0+0x70 }
      - { series: 'dibs_filter_fill_ratio{job="dibs"}', values: 1.2+0x70 }
      - { series: 'dibs_log_lag_seconds{job="dibs"}', values: 0+60x70 }
      - { series: 'dibs_tickets_oldest_seconds{job="dibs"}', values: 0+60x70 }
      - { series: 'dibs_http_problems_total{job="dibs", reason="unavailable"}', values: 0+50x70 }
      - { series: 'dibs_http_request_duration_seconds_count{job="dibs"}', values: 0+1000x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="0.25"}', values: 0+900x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="1"}', values: 0+1000x70 }
      - { series: 'dibs_http_request_duration_seconds_bucket{job="dibs", method="GET", path="/v1/check", le="+Inf"}', values: 0+1000x70 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="DibsDown"}', value: 1 }
          - { labels: '{alertname="DibsNodeDown"}', value: 1 }
          - { labels: '{alertname="DibsDatabaseDown"}', value: 1 }
          - { labels: '{alertname="DibsRequestsFailing"}', value: 1 }
          - { labels: '{alertname="DibsChecksSlow"}', value: 1 }
          - { labels: '{alertname="DibsFilterNotReady"}', value: 1 }
          - { labels: '{alertname="DibsFilterOverfull"}', value: 1 }
          - { labels: '{alertname="DibsLogLagging"}', value: 1 }
          - { labels: '{alertname="DibsTicketStuck"}', value: 1 }
