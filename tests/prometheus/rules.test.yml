# For `promtool test rules`. Each series has one sample a minute.
rule_files: [../../monitoring/fabtap.rules.yml]
evaluation_interval: 1m

tests:
  - name: each kind of alert has its own rule, for as long as it stands
    interval: 1m
    input_series:
      - {series: 'fabtap_running{job="f", instance="tap1"}', values: 1x20}
      - {series: 'fabtap_heartbeat_timestamp_seconds{job="f", instance="tap1"}', values: 0+60x20}
      - series: 'fabtap_alert{job="f", instance="tap1", kind="job-stalled", severity="high", job_id="1", subject="job@a"}'
        values: _x2 1x3 stale
      - series: 'fabtap_alert{job="f", instance="tap1", kind="job-slow", severity="medium", job_id="2", subject="job@b"}'
        values: 1x20
      - {series: 'fabtap_alert{job="f", instance="tap1", kind="tap-silent", severity="high"}', values: 1x20}
      - {series: 'fabtap_alert{job="f", instance="tap1", kind="pfc-storm", severity="high", subject="c"}', values: 1x20}
      - {series: 'fabtap_alert{job="f", instance="tap1", kind="congestion", severity="low", subject="d"}', values: 1x20}
      - {series: 'fabtap_alert{job="f", instance="tap1", kind="state-damaged", severity="medium"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: FabtapJobStalled}
      - eval_time: 3m
        alertname: FabtapJobStalled
        exp_alerts:
          - exp_labels: {job: f, instance: tap1, kind: job-stalled, severity: high, job_id: "1", subject: job@a}
            exp_annotations:
              summary: Job 1 (job@a) on tap1 has stopped taking steps
              description: At medium severity the traffic does not show whether the job hangs or has ended.
      - {eval_time: 7m, alertname: FabtapJobStalled}
      - eval_time: 3m
        alertname: FabtapJobSlow
        exp_alerts:
          - exp_labels: {job: f, instance: tap1, kind: job-slow, severity: medium, job_id: "2", subject: job@b}
            exp_annotations:
              summary: Job 2 (job@b) on tap1 has slowed down
              description: The watch's event gives the time, the cause, and the links or hosts that changed.
      - eval_time: 3m
        alertname: FabtapTapSilent
        exp_alerts:
          - exp_labels: {job: f, instance: tap1, kind: tap-silent, severity: high}
            exp_annotations:
              summary: No packets arrive at the tap of tap1
              description: Check the interface and the mirror session. Nothing is known of the jobs meanwhile.
      - eval_time: 3m
        alertname: FabtapFinding
        exp_alerts:
          - exp_labels: {job: f, instance: tap1, kind: pfc-storm, severity: high, subject: c}
            exp_annotations:
              summary: tap1 found pfc-storm:c
              description: If this is accepted, give the key to fabtap watch --silence.
      - eval_time: 3m
        alertname: FabtapWatchDegraded
        exp_alerts:
          - exp_labels: {job: f, instance: tap1, kind: state-damaged, severity: medium}
            exp_annotations: {summary: "The watch on tap1 has a problem of its own: state-damaged"}
      - {eval_time: 20m, alertname: FabtapWatchDown}

  - name: a watch that is killed, stopped or gone is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'fabtap_running{job="f", instance="killed"}', values: 1x20}
      - {series: 'fabtap_heartbeat_timestamp_seconds{job="f", instance="killed"}', values: 0 60x19}
      - {series: 'fabtap_alert{job="f", instance="killed", kind="job-slow", severity="high"}', values: 1x20}
      - {series: 'fabtap_running{job="f", instance="stopped"}', values: 1 0x19}
      - {series: 'fabtap_heartbeat_timestamp_seconds{job="f", instance="stopped"}', values: 0 60x19}
      - {series: 'fabtap_running{job="f", instance="gone"}', values: 1 stale}
      - {series: 'fabtap_heartbeat_timestamp_seconds{job="f", instance="gone"}', values: 0 stale}
      - {series: 'fabtap_running{job="f", instance="restarted"}', values: 1x11 0 0 1x6}
      - {series: 'fabtap_heartbeat_timestamp_seconds{job="f", instance="restarted"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: FabtapWatchDown}
      - {eval_time: 13m, alertname: FabtapJobSlow}
      - eval_time: 13m
        alertname: FabtapWatchDown
        exp_alerts:
          - exp_labels: {job: f, instance: killed, severity: high}
            exp_annotations: {summary: The watch on killed is not running}
          - exp_labels: {job: f, instance: stopped, severity: high}
            exp_annotations: {summary: The watch on stopped is not running}
          - exp_labels: {job: f, instance: gone, severity: high}
            exp_annotations: {summary: The watch on gone is not running}
