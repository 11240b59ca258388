{{- if .Values.admissionPolicy.enabled }}
{{- $name := printf "%s.%s.sweeplet.dev" .Release.Name .Release.Namespace }}
# It outlasts an uninstall, as the CRDs do, or the next operator would run whatever anyone had left.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [sweeplet.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      # A Trial's status holds the image and the environment of its next attempt.
      resources: [experiments, experiments/status, trials, trials/status]
  matchConditions:
  # It edits finalizers and owners, in a foreground or an orphaning delete.
  - name: not-the-garbage-collector
    expression: >-
      !(request.userInfo.username in ['system:kube-controller-manager',
      'system:serviceaccount:kube-system:generic-garbage-collector'])
  variables:
  # The CRD leaves a container's fields untyped, so its own rules cannot see them.
  - name: worker
    expression: >-
      request.resource.resource == 'experiments' && has(object.spec.workers) &&
      (oldObject == null || !has(oldObject.spec.workers) ||
      oldObject.spec.template != object.spec.template) ? object.spec.template.spec.containers[0] : {}
  - name: amounts
    expression: >-
      ['requests', 'limits'].map(kind, variables.worker.?resources[?kind].orValue({}))
  - name: placeholder
    expression: >-
      r'(^|[^$])\$\{(params[.}]|trial\.)'
  validations:
  - expression: >-
      authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: >-
      Sweeplet runs Jobs for you, so you need the right to create Jobs in this namespace.
      Ask for a role that has it, such as edit
  - expression: >-
      !has(variables.worker.image) || type(variables.worker.image) != string ||
      !variables.worker.image.matches(variables.placeholder)
    message: >-
      spec.template.spec.containers[0].image: a placeholder cannot vary within a worker's pod.
      Move it to the first container's command, args or env values, or remove spec.workers
  - expression: >-
      !variables.amounts.exists(amounts, type(amounts) == map && amounts.exists(name,
      type(amounts[name]) == string && amounts[name].matches(variables.placeholder)))
    message: >-
      spec.template.spec.containers[0].resources: a placeholder cannot vary within a worker's pod.
      Move it to the first container's command, args or env values, or remove spec.workers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
