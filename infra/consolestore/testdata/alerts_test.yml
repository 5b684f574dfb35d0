# For promtool test rules. Each case lists every alert that fires.
rule_files: [../../../docs/operate/alerts.yml]
tests:
  - name: only the console is scraped, and one of two services dies
    interval: 1m
    input_series:
      - { series: 'jobsafety_schema_readable{instance="console"}', values: 1+0x30 }
      - { series: 'jobsafety_replicas{instance="console", jobsafety_namespace="shop"}', values: 2+0x30 }
      - { series: 'jobsafety_replicas{instance="console", jobsafety_namespace="mail"}', values: 1+0x15 0+0x14 }
      - { series: 'jobsafety_last_lost_tick_timestamp_seconds{instance="console", jobsafety_namespace="shop", job_name="close"}', values: 0+0x30 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname, jobsafety_namespace) (ALERTS{alertstate="firing"})', eval_time: 15m, exp_samples: [] }
      - { expr: *firing, eval_time: 25m, exp_samples: [{ labels: '{alertname="JobsafetyNoReplica", jobsafety_namespace="mail"}', value: 1 }] }

  - name: only replicas are scraped; one service dies, and then the other
    interval: 1m
    input_series:
      - { series: 'jobsafety_database_up{instance="a", jobsafety_namespace="shop"}', values: 1+0x30 stale }
      - { series: 'jobsafety_replicas{instance="a", jobsafety_namespace="shop"}', values: 1+0x30 stale }
      - { series: 'jobsafety_database_up{instance="b", jobsafety_namespace="mail"}', values: 1+0x15 stale }
      - { series: 'jobsafety_replicas{instance="b", jobsafety_namespace="mail"}', values: 1+0x15 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [] }
      - { expr: *firing, eval_time: 25m, exp_samples: [{ labels: '{alertname="JobsafetyNoReplica", jobsafety_namespace="mail"}', value: 1 }] }
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="JobsafetyNothingScraped"}', value: 1 }
          - { labels: '{alertname="JobsafetyNoReplica", jobsafety_namespace="mail"}', value: 1 }
          - { labels: '{alertname="JobsafetyNoReplica", jobsafety_namespace="shop"}', value: 1 }

  - name: PostgreSQL goes down under a replica
    interval: 1m
    input_series:
      - { series: 'jobsafety_database_up{instance="a", jobsafety_namespace="shop"}', values: 1+0x5 0+0x20 }
      - { series: 'jobsafety_replicas{instance="a", jobsafety_namespace="shop"}', values: 1+0x5 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="JobsafetyDatabaseUnreachable", jobsafety_namespace="shop"}', value: 1 }] }

  - name: PostgreSQL goes down under the console
    interval: 1m
    input_series:
      - { series: 'jobsafety_schema_readable{instance="console"}', values: 1+0x5 0+0x20 }
      - { series: 'jobsafety_replicas{instance="console", jobsafety_namespace="shop"}', values: 1+0x5 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="JobsafetyConsoleCannotRead"}', value: 1 }] }

  - name: a new pod stores a missed tick, and has an effect declined, before its first scrape
    interval: 1m
    input_series:
      - { series: 'jobsafety_database_up{instance="old", jobsafety_namespace="shop"}', values: 1+0x5 stale }
      - { series: 'jobsafety_database_up{instance="new", jobsafety_namespace="shop"}', values: _x10 1+0x80 }
      - { series: 'jobsafety_last_lost_tick_timestamp_seconds{instance="old", jobsafety_namespace="shop", job_name="close"}', values: 0+0x5 stale }
      - { series: 'jobsafety_last_lost_tick_timestamp_seconds{instance="new", jobsafety_namespace="shop", job_name="close"}', values: _x10 590+0x80 }
      - { series: 'jobsafety_effect_attempts_total{instance="new", jobsafety_namespace="shop", provider="cards", state="DECLINED"}', values: _x10 1+0x80 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="JobsafetyTickLost", jobsafety_namespace="shop"}', value: 1 }
          - { labels: '{alertname="JobsafetyEffectDeclined", jobsafety_namespace="shop"}', value: 1 }
      - { expr: *firing, eval_time: 80m, exp_samples: [] }

  - name: both sources report a backlog, and each alert fires once
    interval: 1m
    input_series:
      - { series: 'jobsafety_schema_readable{instance="console"}', values: 1+0x40 }
      - { series: 'jobsafety_overdue_ticks{instance="console", jobsafety_namespace="shop", job_name="close"}', values: 1+0x40 }
      - { series: 'jobsafety_overdue_ticks{instance="a", jobsafety_namespace="shop", job_name="close"}', values: 1+0x40 }
      - { series: 'jobsafety_effects_in_review{instance="console", jobsafety_namespace="shop", provider="cards"}', values: 1+0x40 }
      - { series: 'jobsafety_effects_in_review{instance="a", jobsafety_namespace="shop", provider="cards"}', values: 1+0x40 }
      - { series: 'jobsafety_oldest_open_effect_age_seconds{instance="a", jobsafety_namespace="shop", provider="cards"}', values: 0+60x40 }
      - { series: 'jobsafety_executions_total{instance="a", jobsafety_namespace="shop", job_name="close", reason="STALE_FENCE"}', values: 0+1x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="JobsafetyTickOverdue", jobsafety_namespace="shop"}', value: 1 }
          - { labels: '{alertname="JobsafetyEffectInReview", jobsafety_namespace="shop"}', value: 1 }
          - { labels: '{alertname="JobsafetyEffectStuck", jobsafety_namespace="shop"}', value: 1 }
          - { labels: '{alertname="JobsafetyStaleWritesRefused", jobsafety_namespace="shop"}', value: 1 }
