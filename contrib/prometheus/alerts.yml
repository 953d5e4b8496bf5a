# If loopwarden also pages through an `alertmanager` channel, keep only the first group: the second would page twice.
groups:
  - name: loopwarden-silence
    rules:
      - alert: LoopwardenWatcherSilent
        expr: time() - loopwarden_last_tick_timestamp_seconds > 600
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The watcher on {{ $labels.instance }} has not completed a tick for ten minutes"
      - alert: LoopwardenSupervisorSilent
        expr: time() - loopwarden_loop_observed_timestamp_seconds > 600 and ignoring (condition) loopwarden_loop_condition{condition="unknown"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Nothing has looked at {{ $labels.loop }} on {{ $labels.instance }} for ten minutes"
      - alert: LoopwardenMetricsGone
        expr: max_over_time(loopwarden_unreadable_loops[1d]) unless loopwarden_unreadable_loops
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} no longer reports"
      - alert: LoopwardenPagesUndelivered
        expr: loopwarden_outbox_pending + loopwarden_outbox_lost > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Pages from {{ $labels.instance }} do not reach {{ $labels.channel }}"

  - name: loopwarden-loops
    rules:
      - alert: LoopwardenLoopNeedsAttention
        expr: loopwarden_loop_condition{condition=~"halted|dead|needs_human|hung|overdue"} == 1 and ignoring (condition) loopwarden_loop_needs_attention == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.loop }} on {{ $labels.instance }} is {{ $labels.condition }}"
      - alert: LoopwardenDiskWillHalt
        expr: predict_linear(loopwarden_disk_free_bytes[1h], 7200) < loopwarden_disk_halt_below_bytes and loopwarden_disk_tier < 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this rate {{ $labels.volume }} on {{ $labels.instance }} halts within two hours"
      - alert: LoopwardenTimerQuiet
        expr: loopwarden_lane_covered == 0
        for: 30m
        labels: { severity: notice }
        annotations:
          summary: "The timer for {{ $labels.lane }} on {{ $labels.instance }} has gone quiet"
