# Example alert rules for Prometheus. They expect one scrape job, named minirm, that has every RM
# of one cluster as a target. docs/monitoring.md lists the metrics.
groups:
  - name: minirm
    rules:
      - alert: MinirmNoActive
        expr: absent(minirm_active{job="minirm"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No RM is active, so no job can be submitted or started.
          remedy: "`minirm check` looks for the cause."

      - alert: MinirmNoStandby
        expr: sum by (job) (minirm_standby_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No RM is ready to take over.
          remedy: "`minirm ha status` says what keeps each from it."

      - alert: MinirmRmDown
        expr: up{job="minirm"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The RM at {{ $labels.instance }} does not answer."

      - alert: MinirmRmUnhealthy
        expr: minirm_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The RM at {{ $labels.instance }} is unhealthy."
          remedy: Its /health names the problem.

      # The epoch rather than minirm_failovers_total, which an RM that crashes forgets.
      - alert: MinirmFlapping
        expr: max by (job) (minirm_epoch) - max by (job) (minirm_epoch offset 15m) > 3
        labels: {severity: warning}
        annotations:
          summary: "The lead has moved {{ $value }} times in 15 minutes."
          remedy: If `minirm ha history` blames silence, raise ha.challenge-timeout.

      - alert: MinirmStandbyLags
        expr: minirm_standby_lag_batches > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The RM at {{ $labels.instance }} is behind, and would be slow to take over."

      - alert: MinirmSlowCommits
        expr: histogram_quantile(0.99, rate(minirm_commit_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: ZooKeeper is slow, and every call waits for it.
          remedy: Look at the disk that holds its transaction log.

      # Only the active knows which nodes are in touch.
      - alert: MinirmNodesAway
        expr: minirm_nodes{state=~"unreachable|lost"} > 0 and on (instance) minirm_active == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that are {{ $labels.state }}: {{ $value }}."
          remedy: Start their agents, or forget them with `minirm nodes remove`.
