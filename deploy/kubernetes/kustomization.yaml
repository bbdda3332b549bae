# Put `token`, `tls.crt` and `tls.key` beside this file, name your image, and `kubectl apply -k` it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sandboxes.yaml
  - serve.yaml
images:
  - name: sbx-serve
    newName: localhost/sbx-serve
    newTag: 0.1.0
# The Secret's name follows its contents, so a new token or certificate restarts the servers.
secretGenerator:
  - name: sbx
    namespace: sbx
    files: [token, tls.crt, tls.key]
