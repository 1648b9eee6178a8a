# Stand-ins for APIs that the test cluster lacks, written from their documentation. They hold the fields that
# the controller writes, with the limits, defaults and immutability of the real thing. No scheduler reads them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.scheduling.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for tests"}
spec:
  group: scheduling.k8s.io
  names: {kind: Workload, plural: workloads}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [podGroupTemplates]
            properties:
              controllerRef:
                type: object
                properties: {apiGroup: {type: string}, kind: {type: string}, name: {type: string}}
                x-kubernetes-validations: [{rule: self == oldSelf}]
              podGroupTemplates:
                type: array
                minItems: 1
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name, schedulingPolicy]
                  properties:
                    name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                    schedulingPolicy:
                      type: object
                      properties:
                        basic: {type: object}
                        gang: {type: object, required: [minCount], properties: {minCount: {type: integer, minimum: 1}}}
                      x-kubernetes-validations: [{rule: has(self.gang) == has(oldSelf.gang)}]
                    # Without schedulingConstraints and resourceClaims, as on a server whose gates for them are off.
                    disruptionMode:
                      type: object
                      properties: {single: {type: object}, all: {type: object}}
                      x-kubernetes-validations: [{rule: has(self.all) == has(oldSelf.all)}]
                    priorityClassName: {type: string, maxLength: 253, x-kubernetes-validations: [{rule: self == oldSelf}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for tests"}
spec:
  group: scheduling.k8s.io
  names: {kind: PodGroup, plural: podgroups}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            required: [schedulingPolicy]
            properties:
              workloadRef:
                type: object
                properties: {workloadName: {type: string}, templateName: {type: string}}
                x-kubernetes-validations: [{rule: self == oldSelf}]
              schedulingPolicy:
                type: object
                properties:
                  basic: {type: object}
                  gang: {type: object, required: [minCount], properties: {minCount: {type: integer, minimum: 1}}}
                x-kubernetes-validations: [{rule: has(self.gang) == has(oldSelf.gang)}]
              disruptionMode:
                type: object
                default: {single: {}}
                properties: {single: {type: object}, all: {type: object}}
                x-kubernetes-validations: [{rule: has(self.all) == has(oldSelf.all)}]
              priorityClassName: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
              priority: {type: integer, default: 0}
              preemptionPolicy: {type: string, default: PreemptLowerPriority}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  names: {kind: PodGroup, plural: podgroups}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {minMember: {type: integer, format: int32, minimum: 1}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  names: {kind: PodGroup, plural: podgroups}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              minMember: {type: integer, format: int32, minimum: 0}
              priorityClassName: {type: string}
              queue: {type: string, default: default}
