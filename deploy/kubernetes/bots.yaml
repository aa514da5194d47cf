apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bots}
spec:
  serviceName: bots
  replicas: 1  # for more bots add names, or another StatefulSet: replicas would share their names
  selector: {matchLabels: {craftdeck: bots}}
  template:
    metadata: {labels: {craftdeck: bots}}
    spec:
      containers:
        - name: panel
          env:
            - {name: CRAFTDECK_CONFIG, value: /etc/craftdeck/bots.yaml}
            - name: BRAIN_API_KEY
              valueFrom: {secretKeyRef: {name: craftdeck, key: brain-key}}
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
          readinessProbe: {httpGet: {path: /health, port: 7860}, timeoutSeconds: 10}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: bots}
spec:
  selector: {craftdeck: bots}
  ports:
    - {name: panel, port: 7860}
