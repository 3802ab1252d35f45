# Alert rules for a log whose instances are scraped as the job "holdfast". docs/reference/metrics.md explains each.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastHalted
        expr: holdfast_halted == 1
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} signs nothing, because the database contradicts the log. /readyz has the cause.'

      - alert: HoldfastUnavailable
        expr: absent(holdfast_ready{job="holdfast"} == 1)
        for: 2m
        labels: { severity: critical, job: holdfast }
        annotations:
          summary: No instance of the log is ready.

      - alert: HoldfastInstanceNotReady
        expr: up{job="holdfast"} == 0 or holdfast_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} is down or not ready. /readyz and its log have the cause.'

      - alert: HoldfastTreeShrank
        # An instance that is not ready may merely have lost sight of the database.
        expr: |
          max by (job) (holdfast_tree_size and holdfast_ready == 1)
          < max by (job) (max_over_time(holdfast_tree_size[1d] offset 5m))
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The log has fewer entries than it had. Stop it, and find out whether its database was put back.

      - alert: HoldfastRequestsFailing
        expr: sum by (job, code) (rate(holdfast_refusals_total{code=~"internal_error|database_unavailable|queue_full"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Requests keep failing with {{ $labels.code }}.'

      - alert: HoldfastRunConflict
        expr: sum by (job) (increase(holdfast_refusals_total{code=~"conflict|run_sealed"}[15m])) > 0
        labels: { severity: info }
        annotations:
          summary: A recorder tried to change a run that is in the log. The server's log names the run.

      - alert: HoldfastAppendsSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(holdfast_append_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Appends on {{ $labels.instance }} take over 0.5 s at the 99th percentile.'

      - alert: HoldfastQueueFilling
        # One recorder is refused at half of the capacity.
        expr: holdfast_queue_depth / holdfast_queue_capacity > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Submissions reach {{ $labels.instance }} faster than it commits them.'

      - alert: HoldfastNotWitnessed
        expr: min by (job) (holdfast_witness_lag_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The witness quorum is not being met, so new receipts cannot be finished.

      - alert: HoldfastWitnessAhead
        expr: max by (job, witness) (holdfast_witness_ahead) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'The witness {{ $labels.witness }} claims to have seen more of the log than the database holds.'

      - alert: HoldfastWitnessSilent
        # Any instance may run a round, so the newest cosignature among them counts.
        expr: time() - max by (job, witness) (holdfast_witness_last_cosigned_timestamp_seconds) > 120
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The witness {{ $labels.witness }} has stopped cosigning. The server's log has the cause."

      - alert: HoldfastSelfAuditStalled
        expr: |
          max by (job) (
            time() - holdfast_self_audit_last_pass_timestamp_seconds > holdfast_self_audit_interval_seconds
            and changes(holdfast_self_audit_progress_ratio[10m]) == 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A pass of the self-audit is due and is not advancing, so damage would go unseen.
