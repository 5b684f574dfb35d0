# Prometheus rules for services that use infra/jobs. Scrape the replicas, the console's /metrics, or both.
# They report the same gauges, so the rules take the maximum. Only replicas report the counters, which end in _total.
groups:
  - name: jobsafety
    rules:
      - alert: JobsafetyNothingScraped
        expr: absent(jobsafety_database_up) and absent(jobsafety_schema_readable)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No replica and no console is being scraped.

      # A namespace that is no longer reported counts as dead for a week. Silence one that you have retired.
      - alert: JobsafetyNoReplica
        expr: |
          max by (jobsafety_namespace) (max_over_time(jobsafety_replicas[7d]))
            unless max by (jobsafety_namespace) (jobsafety_replicas) > 0
            unless max by (jobsafety_namespace) (jobsafety_database_up) == 0
            unless on () (max(jobsafety_schema_readable) == 0 unless on () jobsafety_database_up)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "No replica of {{ $labels.jobsafety_namespace }} is running."

      - alert: JobsafetyDatabaseUnreachable
        expr: max by (jobsafety_namespace) (jobsafety_database_up) == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "No replica of {{ $labels.jobsafety_namespace }} can read PostgreSQL."

      - alert: JobsafetyConsoleCannotRead
        expr: jobsafety_schema_readable == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The console cannot read the schema jobsafety, so it reports no gauges.

      # A running tick is unsettled too: keep "for" above your longest job.
      - alert: JobsafetyTickOverdue
        expr: max by (jobsafety_namespace, job_name) (jobsafety_overdue_ticks) > 0
        for: 30m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.job_name }} has a tick that has not committed."

      - alert: JobsafetyTickLost
        expr: time() - max by (jobsafety_namespace, job_name) (jobsafety_last_lost_tick_timestamp_seconds > 0) < 3600
        labels: { severity: page }
        annotations:
          summary: "A tick of {{ $labels.job_name }} was missed or given up. The job's page in the console can run it."

      - alert: JobsafetyStaleWritesRefused
        expr: sum by (jobsafety_namespace, job_name) (increase(jobsafety_executions_total{reason="STALE_FENCE"}[1h])) > 3
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.job_name }} keeps losing its lease. No stale write landed; look for pauses or raise LeaseTTL."

      - alert: JobsafetyEffectInReview
        expr: max by (jobsafety_namespace, provider) (jobsafety_effects_in_review) > 0
        labels: { severity: ticket }
        annotations:
          summary: "An effect for {{ $labels.provider }} waits for an operator in the console."

      # Keep the threshold well below the provider's deduplication window.
      - alert: JobsafetyEffectStuck
        expr: max by (jobsafety_namespace, provider) (jobsafety_oldest_open_effect_age_seconds) > 900
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "An effect for {{ $labels.provider }} has been open for {{ $value | humanizeDuration }}."

      # The second half finds a replica that had already counted one when it was first scraped.
      - alert: JobsafetyEffectDeclined
        expr: |
          sum by (jobsafety_namespace, provider) (
            increase(jobsafety_effect_attempts_total{state="DECLINED"}[1h]) > 0
              or (jobsafety_effect_attempts_total{state="DECLINED"} > 0 unless jobsafety_effect_attempts_total offset 1h))
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.provider }} declined an effect."
