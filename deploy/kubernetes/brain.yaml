apiVersion: apps/v1
kind: StatefulSet
metadata: {name: brain}
spec:
  serviceName: brain
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {craftdeck: brain}}
  template:
    metadata: {labels: {craftdeck: brain}}
    spec:
      containers:
        - name: panel
          env:
            - {name: CRAFTDECK_CONFIG, value: /etc/craftdeck/brain.yaml}
            - name: API_KEY
              valueFrom: {secretKeyRef: {name: craftdeck, key: brain-key}}
          resources: {requests: {cpu: "4", memory: 12Gi}, limits: {cpu: "4", memory: 12Gi}}  # threads follow the limit
          readinessProbe: {httpGet: {path: "/health?ready=1", port: 7860}, timeoutSeconds: 10}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: brain}
spec:
  selector: {craftdeck: brain}
  ports:
    - {name: panel, port: 7860}
