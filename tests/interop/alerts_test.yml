# For `promtool test rules`. A pair is well for 20 minutes, through one failover. Then all goes
# wrong, and after 40 minutes the active dies.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="minirm", instance="a"}', values: 1x40 0x20}
      - {series: 'up{job="minirm", instance="b"}', values: 1x60}
      - {series: 'minirm_active{job="minirm", instance="a"}', values: 0x10 1x29 stale}
      - {series: 'minirm_active{job="minirm", instance="b"}', values: 1x10 0x49}
      - {series: 'minirm_epoch{job="minirm", instance="b"}', values: 1x10 2x9 3+1x19 22x19}
      - {series: 'minirm_standby_ready{job="minirm", instance="b"}', values: 0x10 1x9 0x39}
      - {series: 'minirm_standby_ready{job="minirm", instance="a"}', values: 1x10 0x29 stale}
      - {series: 'minirm_healthy{job="minirm", instance="b"}', values: 1x20 0x39}
      - {series: 'minirm_standby_lag_batches{job="minirm", instance="b"}', values: 2x20 500x19 0x19}
      - {series: 'minirm_nodes{job="minirm", instance="a", state="lost"}', values: 0x20 1x19 stale}
      - {series: 'minirm_nodes{job="minirm", instance="b", state="lost"}', values: 0x20 1x39}
      - series: 'minirm_commit_duration_seconds_bucket{job="minirm", instance="a", le="0.01"}'
        values: 0+9x20 180x19 stale
      - series: 'minirm_commit_duration_seconds_bucket{job="minirm", instance="a", le="1"}'
        values: 0+9x40 stale
      - series: 'minirm_commit_duration_seconds_bucket{job="minirm", instance="a", le="+Inf"}'
        values: 0+9x40 stale
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[20m]))
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="MinirmNoStandby"}', value: 1}
          - {labels: '{alertname="MinirmRmUnhealthy"}', value: 1}
          - {labels: '{alertname="MinirmFlapping"}', value: 1}
          - {labels: '{alertname="MinirmStandbyLags"}', value: 1}
          - {labels: '{alertname="MinirmSlowCommits"}', value: 1}
          - {labels: '{alertname="MinirmNodesAway"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="MinirmNoActive"}', value: 1}
          - {labels: '{alertname="MinirmNoStandby"}', value: 1}
          - {labels: '{alertname="MinirmRmDown"}', value: 1}
          - {labels: '{alertname="MinirmRmUnhealthy"}', value: 1}
