# Each check lists every alert that fires at that time, so all the others are shown to be quiet.
rule_files: [../yanetes/alerts/backend.yaml]
tests:
  - name: a short outage, clients' mistakes, a few slow commits, and compaction
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1 1 0 1+0x40}
      - {series: 'yapi_requests_total{instance="a", code="OK"}', values: 0+900x40}
      - {series: 'yapi_requests_total{instance="a", code="OutOfRange"}', values: 0+9x40}
      - {series: 'yapi_requests_total{instance="a", code="Unavailable"}', values: 1 1 9+0x40}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="0.512"}', values: 0+995x40}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="1.024"}', values: 0+1000x40}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="+Inf"}', values: 0+1000x40}
      - {series: 'yapi_revision{instance="a"}', values: 0+10x40}
      - {series: 'yapi_compacted_revision{instance="a"}', values: 0+0x9 50+10x30}
    promql_expr_test:
      - {eval_time: 2m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 7m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 12m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 40m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: an idle store needs no compaction
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1+0x70}
      - {series: 'yapi_revision{instance="a"}', values: 9+0x70}
      - {series: 'yapi_compacted_revision{instance="a"}', values: 9+0x70}
    promql_expr_test:
      - {eval_time: 70m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: yapi vanishes
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1 stale}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 4m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiDown", severity="critical"}'}

  - name: the database is away
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 0+0x9}
    promql_expr_test:
      - {eval_time: 1m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 5m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiDatabaseDown", severity="critical", instance="a"}'}

  - name: the disk is full
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1+0x70}
      - {series: 'yapi_requests_total{instance="a", code="ResourceExhausted"}', values: 0+9x20}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiRequestsFailing", severity="critical", instance="a", code="ResourceExhausted"}'}

  - name: one store nears its quota and reaches it, and another has none
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1+0x70}
      - {series: 'yapi_quota_bytes{instance="a"}', values: 100+0x40}
      - {series: 'yapi_used_bytes{instance="a"}', values: 70+1x30 50+0x9}
      - {series: 'yapi_space_alarm{instance="a"}', values: 0+0x29 1 0+0x9}
      - {series: 'yapi_quota_bytes{instance="b"}', values: 0+0x40}
      - {series: 'yapi_used_bytes{instance="b"}', values: 70+1x40}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 30m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiSpaceLow", severity="warning", instance="a"}'}
          - {value: 1, labels: '{alertname="YapiOutOfSpace", severity="critical", instance="a"}'}
      - {eval_time: 31m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: two commits in a hundred are slow
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1+0x70}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="0.512"}', values: 0+980x40}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="1.024"}', values: 0+1000x40}
      - {series: 'yapi_commit_seconds_bucket{instance="a", le="+Inf"}', values: 0+1000x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiCommitsSlow", severity="warning", instance="a"}'}

  - name: nothing compacts
    interval: 1m
    input_series:
      - {series: 'yapi_database_up{instance="a"}', values: 1+0x70}
      - {series: 'yapi_revision{instance="a"}', values: 0+10x40}
      - {series: 'yapi_compacted_revision{instance="a"}', values: 0+0x40}
    promql_expr_test:
      - {eval_time: 30m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 31m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YapiNotCompacted", severity="warning", instance="a"}'}
