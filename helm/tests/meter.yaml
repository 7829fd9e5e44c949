# Each check lists every alert that fires at that time, so all the others are shown to be quiet.
rule_files: [../yanetes/alerts/meter.yaml]
tests:
  - name: a restart, and a new source that catches up
    interval: 1m
    input_series:
      - {series: 'up{job="yanetes-meter-metrics"}', values: 0+0x5 1+0x60}
      - {series: 'yanetes_meter_source_up{cluster="east"}', values: 0+0x5 1+0x60}
      - {series: 'yanetes_meter_source_lag_seconds{cluster="east"}', values: 3600-180x19 180+0x40}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 40m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: the meter does not answer
    interval: 1m
    input_series:
      - {series: 'up{job="yanetes-meter-metrics"}', values: 0+0x20}
      - {series: 'up{job="other"}', values: 1+0x20}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 10m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesMeterDown", severity="warning"}'}

  - name: the meter has no pod
    interval: 1m
    input_series:
      - {series: 'up{job="yanetes-meter-metrics"}', values: 1 stale}
    promql_expr_test:
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesMeterDown", severity="warning"}'}

  - name: one source is down, and another is slow
    interval: 1m
    input_series:
      - {series: 'up{job="yanetes-meter-metrics"}', values: 1+0x40}
      - {series: 'yanetes_meter_source_up{cluster="east"}', values: 0+0x40}
      - {series: 'yanetes_meter_source_lag_seconds{cluster="east"}', values: 2000+60x40}
      - {series: 'yanetes_meter_source_up{cluster="west"}', values: 1+0x40}
      - {series: 'yanetes_meter_source_lag_seconds{cluster="west"}', values: 2000+10x40}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 29m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesMeterSourceDown", severity="warning", cluster="east"}'}
      - eval_time: 30m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesMeterSourceDown", severity="warning", cluster="east"}'}
          - {value: 1, labels: '{alertname="YanetesMeterBehind", severity="warning", cluster="west"}'}
