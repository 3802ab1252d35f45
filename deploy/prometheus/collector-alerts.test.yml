# promtool test rules collector-alerts.test.yml
rule_files: [collector-alerts.yml]
tests:
  - name: a collector restarts, and later stays down
    interval: 1m
    input_series:
      - series: up{job="holdfast-collector",instance="a"}
        values: 1 0 1 1 0x5
    alert_rule_test:
      - { eval_time: 1m, alertname: HoldfastCollectorDown }
      - eval_time: 6m
        alertname: HoldfastCollectorDown
        exp_alerts:
          - exp_labels: { severity: critical, job: holdfast-collector, instance: a }
            exp_annotations:
              summary: a does not answer, so its agents are not recorded.

  - name: the log is unreachable briefly, and then for a quarter of an hour
    interval: 1m
    input_series:
      - series: holdfast_collector_pending_anchors{instance="a"}
        values: 2x4 0 3x14 0
    alert_rule_test:
      - { eval_time: 4m, alertname: HoldfastCollectorRunsNotAnchored }
      - { eval_time: 15m, alertname: HoldfastCollectorRunsNotAnchored }
      - eval_time: 16m
        alertname: HoldfastCollectorRunsNotAnchored
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: 'Sealed runs on a wait for the log: 3.'
      - { eval_time: 21m, alertname: HoldfastCollectorRunsNotAnchored }

  - name: the log refuses one seal among many
    interval: 1m
    input_series:
      - series: holdfast_collector_seals_total{instance="a",anchoring="anchored"}
        values: 0+5x10
      - series: holdfast_collector_seals_total{instance="a",anchoring="failed"}
        values: 0x4 1x5
    alert_rule_test:
      - { eval_time: 4m, alertname: HoldfastCollectorAnchoringFailed }
      - eval_time: 5m
        alertname: HoldfastCollectorAnchoringFailed
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, anchoring: failed }
            exp_annotations:
              summary: a has given up anchoring a run. Its log names the run and the cause.

  - name: an agent sends nonsense, then meets a limit, and then the disk is full
    interval: 1m
    input_series:
      - series: holdfast_collector_refusals_total{instance="a",code="invalid_request"}
        values: 0+1x30
      - series: holdfast_collector_refusals_total{instance="a",code="too_many_runs"}
        values: 0x4 1x25
      - series: holdfast_collector_refusals_total{instance="a",code="unwritable"}
        values: 0x24 1x5
    alert_rule_test:
      - { eval_time: 4m, alertname: HoldfastCollectorAtLimit }
      - eval_time: 5m
        alertname: HoldfastCollectorAtLimit
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: too_many_runs }
            exp_annotations:
              summary: a refused an agent with too_many_runs.
      - { eval_time: 24m, alertname: HoldfastCollectorRequestsFailing }
      - { eval_time: 25m, alertname: HoldfastCollectorAtLimit }
      - eval_time: 25m
        alertname: HoldfastCollectorRequestsFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: unwritable }
            exp_annotations:
              summary: a could not record, with unwritable. Its log has the cause.

  - name: an exporter repeats spans, and then sends some that cannot be recorded
    interval: 1m
    input_series:
      - series: holdfast_collector_spans_total{instance="a",outcome="repeated"}
        values: 0+9x10
      - series: holdfast_collector_spans_total{instance="a",outcome="rejected"}
        values: 0x4 2x5
    alert_rule_test:
      - { eval_time: 4m, alertname: HoldfastCollectorSpansRejected }
      - eval_time: 5m
        alertname: HoldfastCollectorSpansRejected
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, outcome: rejected }
            exp_annotations:
              summary: a left spans out of their runs. Its log has the cause.
