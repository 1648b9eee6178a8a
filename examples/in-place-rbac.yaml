# What the in-place restart agent needs. Apply the first three objects in each namespace that uses it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: in-place-restart
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: in-place-restart
rules:
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: in-place-restart
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: in-place-restart}
subjects:
- {kind: ServiceAccount, name: in-place-restart}
---
# The worker shares the agent's token, with which it could change the image of any pod in the namespace.
# This policy leaves the token one annotation of its own pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: in-place-restart
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':in-place-restart'
  variables:
  - name: attempt
    expression: "'jobset.sigs.k8s.io/in-place-restart-attempt'"
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: after
    expression: object.metadata.?annotations.orValue({})
  validations:
  - message: the agent may change only its own pod
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]) == [request.name]
  - message: the agent may change only its attempt annotation
    expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.before.all(key, key in variables.after) &&
      variables.after.all(key, key == variables.attempt ||
        key in variables.before && variables.before[key] == variables.after[key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: in-place-restart
spec:
  policyName: in-place-restart
  validationActions: [Deny]
