# Prometheus rules for coordinators that are scraped as the job `paddock`. docs/runbook.md has an entry for each.
# What is read from Redis is the same on every coordinator, so it takes `max`. The rest takes `sum`.
groups:
  - name: paddock
    rules:
      - alert: PaddockDown
        expr: absent(up{job="paddock"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator answers.
      - alert: PaddockCoordinatorDown
        expr: up{job="paddock"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The coordinator {{ $labels.instance }} does not answer.'
      - alert: PaddockRedisAway
        expr: count(paddock_dependency_up{job="paddock",dependency="redis"} == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Coordinators that cannot reach Redis: {{ $value }}.'
      - alert: PaddockStoreAway
        expr: count(paddock_dependency_up{job="paddock",dependency="store"} == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Coordinators that cannot use the store: {{ $value }}.'
      - alert: PaddockRecordsLate
        expr: max(paddock_record_lag_seconds{job="paddock"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A result has waited {{ $value | humanizeDuration }} to be stored.'
      - alert: PaddockNoNodes
        expr: |-
          max(paddock_runs_queued{job="paddock"}) > 0
          and sum(paddock_nodes{job="paddock",state="ready"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No node takes runs. Runs that wait: {{ $value }}.'
      - alert: PaddockQueueSlow
        expr: |-
          max(paddock_queue_oldest_wait_seconds{job="paddock"}) > 120
          unless max(paddock_pauses{job="paddock"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A run has waited {{ $value | humanizeDuration }} for a node.'
      - alert: PaddockQueueFull
        expr: sum(increase(paddock_refusals_total{job="paddock",reason="QUEUE_FULL"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Runs are being refused because a queue is full.
      - alert: PaddockLongPause
        expr: max(paddock_pauses{job="paddock"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The farm, an organisation or a site has been paused for an hour.
      - alert: PaddockNodesPressed
        expr: sum(paddock_nodes{job="paddock",state="pressed"}) / sum(paddock_nodes{job="paddock"}) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the nodes are short of memory or disk.'
      - alert: PaddockLeasesLost
        expr: max(increase(paddock_leases_lost_total{job="paddock"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: 'Silent nodes have lost {{ $value | printf "%.0f" }} leases in 15 minutes.'
      - alert: PaddockBrowsersCrashing
        expr: sum(increase(paddock_browser_restarts_total{job="paddock",cause="lost"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.0f" }} browsers have died in 15 minutes.'
      - alert: PaddockEffectUnknown
        expr: max(paddock_effects_unknown{job="paddock"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Effects that may or may not have happened, and wait for a decision: {{ $value }}.'
      - alert: PaddockRepeatsStopped
        expr: sum(increase(paddock_repeats_stopped_total{job="paddock",by=~"gate|ledger"}[15m])) > 20
        labels: {severity: info}
        annotations:
          summary: '{{ $value | printf "%.0f" }} repeated writes were stopped in 15 minutes.'
      - alert: PaddockRunsErroring
        expr: |-
          (sum(max by (reason) (increase(paddock_runs_ended_total{job="paddock",status="error"}[15m]))) > 5)
          / sum(max by (status, reason) (increase(paddock_runs_ended_total{job="paddock"}[15m]))) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs end in an error of the farm's."
      - alert: PaddockBudgetsExhausted
        expr: |-
          (sum(max by (budget) (increase(paddock_budgets_exhausted_total{job="paddock"}[15m]))) > 5)
          / sum(max by (status, reason) (increase(paddock_runs_ended_total{job="paddock"}[15m]))) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of runs use up a budget.'
      - alert: PaddockSpendHigh
        expr: sum(increase(paddock_model_spend_usd_total{job="paddock"}[1h])) > 25
        labels: {severity: warning}
        annotations:
          summary: 'Models have cost ${{ $value | printf "%.2f" }} in an hour.'
      - alert: PaddockKeysRefused
        expr: sum(rate(paddock_refusals_total{job="paddock",reason=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.1f" }} calls a second are refused for their key or role.'
