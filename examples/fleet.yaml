# Four clusters in three stages. See docs/services/fleet.md.
stages: [test, canary, prod]
chart: ../helm/yanetes
floors: floor.yaml
clusters:
  - context: test-1
    labels: {stage: test, provider: yandex-cloud, region: ru-central1}
  - context: canary-1
    labels: {stage: canary, provider: deckhouse, region: msk}
  - context: prod-1
    labels: {stage: prod, provider: yandex-cloud, region: ru-central1}
  - context: prod-2
    labels: {stage: prod, provider: deckhouse, region: spb}
