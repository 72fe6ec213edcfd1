# Needs the secrets `eigenfaced` and `eigenfaced-tls`. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
labels:
  - pairs:
      app.kubernetes.io/name: eigenfaced
    includeSelectors: true
images:
  - name: eigenfaced
    newName: registry.example.com/eigenfaced
    newTag: 0.1.0
