# kubectl create secret generic craftdeck --from-literal=password=... --from-literal=brain-key=...
# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/world.yaml, kubernetes/bots.yaml, kubernetes/brain.yaml]
images:
  - {name: craftdeck, newName: craftdeck, newTag: 0.2.0}  # newName: where you pushed the image
configMapGenerator:
  - name: craftdeck
    files: [roles/world.yaml, roles/bots.yaml, roles/brain.yaml]
patches:
  - path: kubernetes/panel.yaml
    target: {kind: StatefulSet}
