# Each check lists every alert that fires at that time, so all the others are shown to be quiet.
rule_files: [../yanetes/alerts/superapp.yaml]
tests:
  - name: refusals that we mean, one failed call, a few slow ones, and other parties' webhooks
    interval: 1m
    input_series:
      - {series: 'yanetes_index_fresh{instance="a"}', values: 1+0x90}
      - {series: 'yanetes_index_fresh{instance="b"}', values: 1+0x90}
      - series: 'apiserver_admission_webhook_rejection_count{name="pods.enforce.yanetes.io", error_type="no_error"}'
        values: 0+9x20
      - series: 'apiserver_admission_webhook_rejection_count{name="pods.enforce.yanetes.io", error_type="calling_webhook_error"}'
        values: 1 1 2+0x20
      - series: 'apiserver_admission_webhook_rejection_count{name="other.example.com", error_type="calling_webhook_error"}'
        values: 0+9x20
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.audit.yanetes.io"}', values: 1 1 2+0x20}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+9x20}
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="1"}'
        values: 0+995x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="2.5"}'
        values: 0+1000x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="+Inf"}'
        values: 0+1000x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="other.example.com", le="1"}'
        values: 0+0x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="other.example.com", le="2.5"}'
        values: 0+1000x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="other.example.com", le="+Inf"}'
        values: 0+1000x20
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 7m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 12m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: the replicas are well, and out of reach
    interval: 1m
    input_series:
      - {series: 'yanetes_index_fresh{instance="a"}', values: 1+0x90}
      - {series: 'yanetes_index_fresh{instance="b"}', values: 1+0x90}
      - series: 'apiserver_admission_webhook_rejection_count{name="pods.enforce.yanetes.io", error_type="calling_webhook_error"}'
        values: 0+1x20
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.audit.yanetes.io"}', values: 0+1x20}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesWebhookFailing", severity="critical", name="pods.enforce.yanetes.io"}'}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesWebhookFailing", severity="critical", name="pods.enforce.yanetes.io"}'}
          - {value: 1, labels: '{alertname="YanetesWebhookFailingOpen", severity="warning", name="pods.audit.yanetes.io"}'}

  - name: two calls in a hundred are slow
    interval: 1m
    input_series:
      - {series: 'yanetes_index_fresh{instance="a"}', values: 1+0x90}
      - {series: 'yanetes_index_fresh{instance="b"}', values: 1+0x90}
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="1"}'
        values: 0+980x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="2.5"}'
        values: 0+1000x20
      - series: 'apiserver_admission_webhook_admission_duration_seconds_bucket{name="pods.enforce.yanetes.io", le="+Inf"}'
        values: 0+1000x20
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="YanetesWebhookSlow", severity="warning", name="pods.enforce.yanetes.io"}'}
