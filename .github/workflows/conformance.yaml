name: Conformance

on:
  schedule:
    - cron: "22 19 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Upstream's suite, with the pack installed and no service enabled.
  conformance:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        store: [etcd, yapi]
    env:
      KUBERNETES: v1.34.0
      YAPI_IP: 172.30.255.1
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0
          kubectl_version: ${{ env.KUBERNETES }}
      - run: go install sigs.k8s.io/hydrophone@v0.7.0
      - run: docker build --tag yanetes.local/yanetes:dev .
      - name: Describe the cluster
        run: |
          mkdir pki results
          cat >kind.yaml <<YAML
          kind: Cluster
          apiVersion: kind.x-k8s.io/v1alpha4
          nodes:
            - role: control-plane
              extraMounts: [{hostPath: $PWD/pki, containerPath: /etc/yapi, readOnly: true}]
            - role: worker
            - role: worker
          YAML
      - name: Start yapi, and name it as the cluster's store
        if: matrix.store == 'yapi'
        run: |
          docker build --file yapi/Dockerfile --tag yanetes.local/yapi:dev .
          issue() { openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj "/CN=$1" -keyout "pki/$1.key" -out "pki/$1.crt" "${@:2}"; }
          leaf=(-CA pki/ca.crt -CAkey pki/ca.key -addext basicConstraints=CA:FALSE)
          issue ca
          issue yapi "${leaf[@]}" -addext "subjectAltName=IP:$YAPI_IP"
          issue kube-apiserver "${leaf[@]}" -addext extendedKeyUsage=clientAuth
          mkdir data
          docker network create --subnet 172.30.0.0/16 kind
          docker run --detach --name yapi --network kind --ip "$YAPI_IP" --user "$(id -u)" \
            --volume "$PWD/pki:/pki:ro" --volume "$PWD/data:/data" yanetes.local/yapi:dev \
            serve --listen 0.0.0.0:2379 --data-dir /data/yapi \
            --cert-file /pki/yapi.crt --key-file /pki/yapi.key --client-ca-file /pki/ca.crt
          cat >>kind.yaml <<YAML
          kubeadmConfigPatches:
            - |
              kind: ClusterConfiguration
              etcd:
                external:
                  endpoints: ["https://$YAPI_IP:2379"]
                  caFile: /etc/yapi/ca.crt
                  certFile: /etc/yapi/kube-apiserver.crt
                  keyFile: /etc/yapi/kube-apiserver.key
          YAML
      - run: kind create cluster --config kind.yaml --image "kindest/node:$KUBERNETES" --wait 5m
      - name: Check that there is no etcd
        if: matrix.store == 'yapi'
        run: test -z "$(kubectl -n kube-system get pods -l component=etcd -o name)"
      - run: kind load docker-image yanetes.local/yanetes:dev
      - run: helm install yanetes helm/yanetes -n yanetes-system --create-namespace --set image.tag=dev --wait
      - run: hydrophone --conformance --output-dir results
      - if: always() && matrix.store == 'yapi'
        run: docker logs yapi >results/yapi.log 2>&1
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: conformance-${{ matrix.store }}
          path: results
