# What every role has in common, laid over each StatefulSet.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 180  # bots leave, the server gets 60 s to save, then comes the last backup
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: panel
          image: craftdeck
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - name: PANEL_PASSWORD
              valueFrom: {secretKeyRef: {name: craftdeck, key: password}}
          volumeMounts:
            - {name: config, mountPath: /etc/craftdeck, readOnly: true}
            - {name: store, mountPath: /home/craftdeck/data, subPath: data}
            - {name: store, mountPath: /home/craftdeck/.cache, subPath: cache}
          startupProbe: {httpGet: {path: /health, port: 7860}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /health, port: 7860}, timeoutSeconds: 10, failureThreshold: 6}
      volumes:
        - name: config
          configMap: {name: craftdeck}
