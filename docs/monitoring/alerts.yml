groups:
  - name: bucketsieve
    rules:
      - alert: BucketsieveDown
        expr: up{job="bucketsieve"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server does not answer. Stores without a queue are losing events.
      - alert: BucketsieveNotReady
        expr: bucketsieve_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk is nearly full, or the database cannot be written, so events are refused.
      - alert: BucketsieveRefusingEvents
        expr: rate(bucketsieve_ingest_requests_total{status="5xx"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Stores get 503, from a full backlog or the database.
      - alert: BucketsieveShedding
        expr: delta(bucketsieve_shed[15m]) > 0
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: Deliveries were skipped because a backlog was full.
      - alert: BucketsieveDamage
        expr: bucketsieve_damaged_rows > 0
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: Stored data failed its checksum. Run `bucketsieve check`.
      - alert: BucketsieveSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(bucketsieve_ingest_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits are slow, and stores wait for them.
      - alert: BucketsieveOldBacklog
        expr: bucketsieve_backlog_age_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A delivery has waited for over an hour.
      - alert: BucketsieveDeadLetters
        expr: increase(bucketsieve_deliveries_total{outcome="dead_letter"}[15m]) > 100
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Many deliveries were given up.
      - alert: BucketsieveOutOfConnections
        expr: rate(bucketsieve_connections_evicted_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Connections are closed to stay within max_connections.
      - alert: BucketsieveBrokenSettings
        expr: bucketsieve_broken > 0
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: A tenant, rule or target cannot be loaded. `bucketsieve broken --all-tenants` names it.
