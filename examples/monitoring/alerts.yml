# Prometheus alert rules for `cudalat watch --listen`. Name this file under rule_files.
groups:
  - name: cudalat
    rules:
      # `cudalat watch --hang` sets how long a silence must last.
      - alert: CudalatHang
        expr: cudalat_hung_processes > 0
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} hangs'
          description: 'Rank "{{ $labels.rank }}" makes no progress. The log of cudalat watch says where it is.'

      # A watcher that starts again counts what the traces still hold, which is no news.
      - alert: CudalatStall
        expr: >
          increase(cudalat_gpu_seconds_total{account="stall"}[1m]) > 1
          unless resets(cudalat_gpu_seconds_total{account="stall"}[1m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} stalled: {{ $labels.cause }}'
          description: 'GPU {{ $labels.gpu }} was idle for about {{ $value | humanizeDuration }} of the last minute.'

      - alert: CudalatGpuStarved
        expr: sum without (account) (rate(cudalat_gpu_seconds_total{account=~"recurring|launch-bound"}[5m])) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} starves its GPU: {{ $labels.cause }}'
          description: 'GPU {{ $labels.gpu }} is idle {{ $value | humanizePercentage }} of the time for this cause.'

      - alert: CudalatRecordsDropped
        expr: increase(cudalat_dropped_total[5m]) > 0
        labels:
          severity: info
        annotations:
          summary: 'The trace of {{ $labels.program }} on {{ $labels.instance }} lacks records'
          description: 'Stalls may pass unseen. cudalat report says what was lost, and why.'

      - alert: CudalatWatchBehind
        expr: cudalat_watch_behind_seconds > 60
        labels:
          severity: warning
        annotations:
          summary: 'cudalat watch on {{ $labels.instance }} is behind its traces'
          description: 'Its metrics are stale, and a hang may pass unseen. It lacks CPU, or waits for the disk or for the reader of its output.'
