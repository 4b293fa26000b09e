# Prometheus alert rules for `fabtap watch`. List this file under `rule_files` in prometheus.yml.
#
# The watch has already waited before it raises an alert, so these rules add no delay. They keep its `severity` label:
# low, medium or high. A metrics file outlasts its watch, so alerts count only while the watch runs and writes.
groups:
  - name: fabtap
    rules:
      - record: fabtap:standing_alert
        expr: |
          fabtap_alert and on (job, instance)
            (fabtap_running == 1 and time() - fabtap_heartbeat_timestamp_seconds < 300)

      - alert: FabtapJobStalled
        expr: fabtap:standing_alert{kind="job-stalled"}
        annotations:
          summary: "Job {{ $labels.job_id }} ({{ $labels.subject }}) on {{ $labels.instance }} has stopped taking steps"
          description: At medium severity the traffic does not show whether the job hangs or has ended.

      - alert: FabtapJobSlow
        expr: fabtap:standing_alert{kind="job-slow"}
        annotations:
          summary: "Job {{ $labels.job_id }} ({{ $labels.subject }}) on {{ $labels.instance }} has slowed down"
          description: The watch's event gives the time, the cause, and the links or hosts that changed.

      - alert: FabtapTapSilent
        expr: fabtap:standing_alert{kind="tap-silent"}
        annotations:
          summary: "No packets arrive at the tap of {{ $labels.instance }}"
          description: Check the interface and the mirror session. Nothing is known of the jobs meanwhile.

      - alert: FabtapFinding
        expr: |
          fabtap:standing_alert{severity=~"medium|high",
            kind!~"job-stalled|job-slow|tap-silent|capture-drops|analysis-behind|window-full|metrics-unwritable|state-.*"}
        annotations:
          summary: "{{ $labels.instance }} found {{ $labels.kind }}:{{ $labels.subject }}"
          description: If this is accepted, give the key to fabtap watch --silence.

      - alert: FabtapWatchDegraded
        expr: fabtap:standing_alert{kind=~"capture-drops|analysis-behind|window-full|metrics-unwritable|state-.*"}
        annotations:
          summary: "The watch on {{ $labels.instance }} has a problem of its own: {{ $labels.kind }}"

      # It has stopped, it hangs or was killed and left its file behind, or its metrics have gone.
      - alert: FabtapWatchDown
        expr: |
          max by (job, instance) (last_over_time(fabtap_running[1d]))
            unless on (job, instance) (fabtap_running == 1 and time() - fabtap_heartbeat_timestamp_seconds < 300)
        for: 5m
        labels:
          severity: high
        annotations:
          summary: "The watch on {{ $labels.instance }} is not running"
