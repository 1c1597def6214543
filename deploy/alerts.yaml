# Example Prometheus rules. They expect the scrape job to be named reins. Fit the thresholds to your team.
groups:
  - name: reins
    rules:
      - alert: ReinsProcessDown
        expr: up{job="reins"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Reins at {{ $labels.instance }} does not answer."

      # Every supervise replica reports the same inbox, hence max and not sum.
      - alert: ReinsActionWaitsTooLong
        expr: max by (tenant) (reins_pending_oldest_age_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "An action of tenant {{ $labels.tenant }} has waited {{ $value | humanizeDuration }} for a decision."

      - alert: ReinsInboxIsFull
        expr: max by (tenant) (reins_pending_count) > 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} has {{ $value }} pending actions."

      - alert: ReinsDecisionsAreSlow
        expr: histogram_quantile(0.5, sum by (le) (rate(reins_decision_duration_seconds_bucket[6h]))) > 3600
        labels: {severity: info}
        annotations:
          summary: "Half of all decisions take longer than {{ $value | humanizeDuration }}."

      # A replica that does not lead learns of progress late, hence min.
      - alert: ReinsConsumerIsBehind
        expr: min by (consumer) (reins_consumer_lag) > 1000
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }} is {{ $value }} journal entries behind."

      - alert: ReinsAuditIsAbsent
        expr: absent(reins_consumer_lag{consumer="audit"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No audit process reports. Agents go on, and the log catches up when one starts."

      - alert: ReinsCommitsAreSlow
        expr: histogram_quantile(0.99, sum by (le, instance) (rate(reins_journal_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Journal commits at {{ $labels.instance }} take {{ $value | humanizeDuration }} at the 99th percentile."

      - alert: ReinsCannotReachRedis
        expr: sum by (instance) (rate(reins_bus_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis. Nothing is lost, but feeds are slower."

      - alert: ReinsCallsFail
        expr: |
          sum(rate(rpc_server_call_duration_seconds_count{job="reins", rpc_status_code=~"INTERNAL|UNAVAILABLE"}[5m]))
            / sum(rate(rpc_server_call_duration_seconds_count{job="reins"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail through no fault of their callers."
