# Example rules for Prometheus, whose scrape job is taken to be named "tactus".
groups:
  - name: tactus
    rules:
      - alert: TactusDown
        expr: up{job="tactus"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TactusDeviceFailed
        expr: tactus_device_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: "Device {{ $labels.device }} has failed. The service restarts when its other scans have ended."

      - alert: TactusRecordingStopped
        expr: increase(tactus_alarms_total{kind="recording"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A recording has ended early, as the disk is full or too slow.

      - alert: TactusDiskLow
        expr: tactus_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of the {{ $labels.folder }} is nearly full, or will be within 15 minutes."

      - alert: TactusDiskFillsWithinADay
        expr: predict_linear(tactus_disk_free_bytes[6h], 24 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At the rate of the last hours, the disk of the {{ $labels.folder }} is full within a day."

      - alert: TactusExportStalled
        expr: tactus_export_stalled == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Results are waiting for {{ $labels.destination }}. The dashboard says why."

      - alert: TactusExportNotStored
        expr: tactus_exports{state=~"held|refused|failed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Results for {{ $labels.destination }} are {{ $labels.state }}, and wait for a person."

      - alert: TactusFramesMissed
        expr: increase(tactus_frames_total{outcome!="on_time"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Frames were {{ $labels.outcome }}. The dashboard says why."

      - alert: TactusScanFailed
        expr: increase(tactus_scans_total{state="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A scan has failed. The log has its cause.

      - alert: TactusDeviceNearlyFull
        expr: tactus_device_load_ratio{work="frames"} > 0.85
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Frames take {{ $value | humanizePercentage }} of device {{ $labels.device }}."
