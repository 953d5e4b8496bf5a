# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a watcher that stops ticking, beside one that goes on
    interval: 1m
    input_series:
      - { series: 'loopwarden_last_tick_timestamp_seconds{instance="a"}', values: 0+60x10 600x20 }
      - { series: 'loopwarden_last_tick_timestamp_seconds{instance="b"}', values: 0+60x30 }
      - { series: 'loopwarden_loop_observed_timestamp_seconds{instance="a",loop="x"}', values: 0+60x10 600x20 }
      - { series: 'loopwarden_loop_condition{instance="a",loop="x",condition="unknown"}', values: 0x10 1x20 }
    alert_rule_test:
      - { eval_time: 19m, alertname: LoopwardenWatcherSilent, exp_alerts: [] }
      - eval_time: 25m
        alertname: LoopwardenWatcherSilent
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: The watcher on a has not completed a tick for ten minutes }
      - eval_time: 25m
        alertname: LoopwardenSupervisorSilent
        exp_alerts:
          - exp_labels: { instance: a, loop: x, severity: warning }
            exp_annotations: { summary: Nothing has looked at x on a for ten minutes }

  - name: a host that goes away
    interval: 1m
    input_series:
      - { series: 'loopwarden_unreadable_loops{instance="a"}', values: 0x10 stale }
      - { series: 'loopwarden_unreadable_loops{instance="b"}', values: 0x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: LoopwardenMetricsGone
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: a no longer reports }

  - name: a hang pages, and a nap or a paused hang does not
    interval: 1m
    input_series:
      - { series: 'loopwarden_loop_condition{instance="a",loop="x",condition="hung"}', values: 1x10 }
      - { series: 'loopwarden_loop_needs_attention{instance="a",loop="x"}', values: 1x10 }
      - { series: 'loopwarden_loop_condition{instance="a",loop="napping",condition="quiet"}', values: 1x10 }
      - { series: 'loopwarden_loop_needs_attention{instance="a",loop="napping"}', values: 0x10 }
      - { series: 'loopwarden_loop_condition{instance="a",loop="paused",condition="hung"}', values: 1x10 }
      - { series: 'loopwarden_loop_needs_attention{instance="a",loop="paused"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: LoopwardenLoopNeedsAttention
        exp_alerts:
          - exp_labels: { instance: a, loop: x, condition: hung, severity: critical }
            exp_annotations: { summary: x on a is hung }

  - name: a filling disk, a stuck channel and a quiet timer
    interval: 1m
    input_series:
      - { series: 'loopwarden_disk_free_bytes{instance="a",volume="/"}', values: 1000-10x60 }
      - { series: 'loopwarden_disk_halt_below_bytes{instance="a",volume="/"}', values: 20x60 }
      - { series: 'loopwarden_disk_tier{instance="a",volume="/"}', values: 0x60 }
      - { series: 'loopwarden_outbox_pending{instance="a",channel="slack"}', values: 1x60 }
      - { series: 'loopwarden_outbox_lost{instance="a",channel="slack"}', values: 0x60 }
      - { series: 'loopwarden_lane_covered{instance="a",lane="sweep"}', values: 0x60 }
    alert_rule_test:
      - eval_time: 40m
        alertname: LoopwardenDiskWillHalt
        exp_alerts:
          - exp_labels: { instance: a, volume: /, severity: warning }
            exp_annotations: { summary: At this rate / on a halts within two hours }
      - eval_time: 40m
        alertname: LoopwardenPagesUndelivered
        exp_alerts:
          - exp_labels: { instance: a, channel: slack, severity: warning }
            exp_annotations: { summary: Pages from a do not reach slack }
      - eval_time: 40m
        alertname: LoopwardenTimerQuiet
        exp_alerts:
          - exp_labels: { instance: a, lane: sweep, severity: notice }
            exp_annotations: { summary: The timer for sweep on a has gone quiet }
