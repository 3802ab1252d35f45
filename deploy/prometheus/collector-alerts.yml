# Alert rules for collectors that are scraped as the job "holdfast-collector".
# docs/guides/deploying-the-collector.md explains each.
groups:
  - name: holdfast-collector
    rules:
      - alert: HoldfastCollectorDown
        expr: up{job="holdfast-collector"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} does not answer, so its agents are not recorded.'

      - alert: HoldfastCollectorAnchoringFailed
        expr: increase(holdfast_collector_seals_total{anchoring="failed"}[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has given up anchoring a run. Its log names the run and the cause.'

      - alert: HoldfastCollectorRunsNotAnchored
        expr: holdfast_collector_pending_anchors > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Sealed runs on {{ $labels.instance }} wait for the log: {{ $value }}.'

      - alert: HoldfastCollectorAtLimit
        # One refusal may be a gap in a run, so this does not wait for more.
        expr: increase(holdfast_collector_refusals_total{code=~"too_many_runs|too_many_open_calls|run_full|too_large"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} refused an agent with {{ $labels.code }}.'

      - alert: HoldfastCollectorSpansRejected
        # The exporter is answered with 200, and does not send them again.
        expr: increase(holdfast_collector_spans_total{outcome="rejected"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} left spans out of their runs. Its log has the cause.'

      - alert: HoldfastCollectorRequestsFailing
        expr: increase(holdfast_collector_refusals_total{code=~"unwritable|run_damaged|log_refused|internal_error"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} could not record, with {{ $labels.code }}. Its log has the cause.'
