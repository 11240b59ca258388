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
---
# The API server drops the fields that a CRD lacks, so older CRDs would erase stored data for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: crds.{{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [customresourcedefinitions]
      resourceNames: [experiments.sweeplet.dev, trials.sweeplet.dev]
  variables:
  # The release is in the schema, since kubectl apply would keep an annotation that a file lacks.
  - name: releases
    expression: >-
      [oldObject, object]
      .map(crd, crd.spec.versions[0].schema.openAPIV3Schema.?title.orValue('Sweeplet 0.0.0'))
      .map(title, title.split(' ')[1].split('.'))
      .map(n, (int(n[0]) * 1000 + int(n[1])) * 1000 + int(n[2]))
  validations:
  - expression: variables.releases[0] <= variables.releases[1]
    message: >-
      This CRD is of an earlier release than the installed one, and would erase stored fields.
      To go back, keep the CRDs: helm upgrade to the earlier chart with --set crds.install=false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: crds.{{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: crds.{{ $name }}
  validationActions: [Deny]
{{- end }}
