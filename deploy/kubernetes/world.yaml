apiVersion: apps/v1
kind: StatefulSet
metadata: {name: world}
spec:
  serviceName: world
  replicas: 1  # never more: each would be another world
  selector: {matchLabels: {craftdeck: world}}
  template:
    metadata: {labels: {craftdeck: world}}
    spec:
      containers:
        - name: panel
          env:
            - {name: CRAFTDECK_CONFIG, value: /etc/craftdeck/world.yaml}
            - {name: RELAY_ALLOW_OFFLINE, value: ""}  # see roles/world.yaml
            - {name: RELAY_ALLOW_NAMES, value: ""}
          resources: {requests: {cpu: "1", memory: 4Gi}, limits: {memory: 4Gi}}
          readinessProbe: {httpGet: {path: /health, port: 7860}, timeoutSeconds: 10}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: world}
spec:
  selector: {craftdeck: world}
  ports:
    - {name: panel, port: 7860}
    - {name: bots, port: 25566}
---
apiVersion: v1
kind: Service
metadata: {name: players}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local  # so that the gate sees players' own addresses
  selector: {craftdeck: world}
  ports:
    - {name: game, port: 25565}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-bots-reach-the-private-listener}
spec:
  podSelector: {matchLabels: {craftdeck: world}}
  ingress:
    - ports: [{port: 7860}, {port: 25565}]
    - ports: [{port: 25566}]
      from: [{podSelector: {matchLabels: {craftdeck: bots}}}]
