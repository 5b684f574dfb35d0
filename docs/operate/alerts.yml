# Example Prometheus rules for a service that uses infra/jobs.
# Every replica reports the same gauges, so the rules take their maximum.
groups:
  - name: jobsafety
    rules:
      - alert: JobsafetyNoReplica
        expr: absent(jobsafety_database_up)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No replica is being scraped, so the other rules cannot fire.

      - alert: JobsafetyDatabaseUnreachable
        expr: max by (jobsafety_namespace) (jobsafety_database_up) == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "No replica of {{ $labels.jobsafety_namespace }} can read PostgreSQL."

      # A running tick is unsettled too: keep "for" above your longest job.
      - alert: JobsafetyTickOverdue
        expr: max by (jobsafety_namespace, job_name) (jobsafety_overdue_ticks) > 0
        for: 30m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.job_name }} has a tick that has not committed."

      - alert: JobsafetyTickLost
        expr: sum by (jobsafety_namespace, job_name, outcome) (increase(jobsafety_ticks_total{outcome!="COMMITTED"}[1h])) > 0
        labels: { severity: page }
        annotations:
          summary: "A tick of {{ $labels.job_name }} ended as {{ $labels.outcome }} and will not run."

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

      - alert: JobsafetyEffectDeclined
        expr: sum by (jobsafety_namespace, provider) (increase(jobsafety_effect_attempts_total{state="DECLINED"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.provider }} declined an effect."
