apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sandboxes.yaml
  - access.yaml
  - service.yaml
images:
  - name: orchard-gym
    newName: orchard-gym  # where you pushed it
    newTag: 0.1.0
