# The nodes alone: PostgreSQL, NATS and the bucket come from their own operators, or from a cloud.
# Create the secret `fleetward` (see docs/cluster.md), name your image below, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodes.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  - name: fleetward
    newName: fleetward
    newTag: latest
