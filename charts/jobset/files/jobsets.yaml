# Generated from crates/api. To regenerate: UPDATE_CRD=1 cargo test -p jobset-api --lib crd
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobsets.jobset.x-k8s.io
spec:
  conversion:
    strategy: None
  group: jobset.x-k8s.io
  names:
    kind: JobSet
    listKind: JobSetList
    plural: jobsets
    singular: jobset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.terminalState
      name: TerminalState
      type: string
    - jsonPath: .status.restarts
      name: Restarts
      type: string
    - jsonPath: .status.conditions[?(@.type=="Completed")].status
      name: Completed
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.totalRestarts
      name: TotalRestarts
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: A group of Jobs that start, restart and finish as one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to run, when it has succeeded, and what to do when a part of it fails.
            properties:
              activeDeadlineSeconds:
                description: >-
                  Fails the set once it has run this long, counted from `status.startTime`. A
                  resume and a restart of the whole set each start the count again.
                format: int64
                minimum: 1
                type: integer
              coordinator:
                description: >-
                  The pod that the others should call. Its address is put on every Job and pod,
                  in the label and the annotation `jobset.sigs.k8s.io/coordinator`.
                properties:
                  jobIndex:
                    description: The index of the pod's Job within the replicated Job; 0 if left out.
                    format: int64
                    type: integer
                  podIndex:
                    description: The pod's completion index within that Job; 0 if left out.
                    format: int64
                    type: integer
                  replicatedJob:
                    description: The replicated Job that the pod belongs to. Its Jobs must be Indexed.
                    type: string
                required:
                - replicatedJob
                type: object
              failedPodsHistoryLimit:
                description: >-
                  Keeps the pods that caused this many of the latest failures when their Jobs are
                  replaced, so that their logs can still be read. From 0 to 100; 0 if left out.
                format: int32
                type: integer
              failurePolicy:
                description: What happens when a Job fails. Without it, the first failed Job fails the set.
                properties:
                  avoidNodeAfterFailures:
                    description: >-
                      Keeps new Jobs off a node once it has been the cause of this many failures. A
                      lost node does not count, and raising the number releases a node. At most 16 are
                      avoided. Off if left out.
                    format: int32
                    minimum: 1
                    type: integer
                  backoff:
                    description: >-
                      How long restarts in a row wait. By default 0, 10, 20, 40 and so on, up to 360
                      seconds.
                    properties:
                      immediateRestarts:
                        description: How many restarts at the start of a row do not wait. 1 if left out.
                        format: int32
                        minimum: 0
                        type: integer
                      initialSeconds:
                        description: The first wait. Each later one is twice as long. 10 if left out.
                        format: int32
                        minimum: 0
                        type: integer
                      maxSeconds:
                        description: "The longest wait; 0 turns the waits off. If left out, the cluster's default: 360 unless changed."
                        format: int32
                        minimum: 0
                        type: integer
                      resetAfterSeconds:
                        description: An attempt that lasts this long ends the row. 600 if left out.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  maxConsecutiveRestarts:
                    description: >-
                      The most restarts in a row, charged or not, of the set, of one replicated Job
                      or of one Job. An attempt that lasts `backoff.resetAfterSeconds` ends the row. No
                      limit if left out.
                    format: int32
                    minimum: 0
                    type: integer
                  maxRestarts:
                    description: >-
                      How many charged restarts, of the set, its replicated Jobs and its Jobs
                      together, are allowed. The failure after that fails the set. 0 if left out.
                    format: int32
                    type: integer
                  restartStrategy:
                    default: Recreate
                    description: "`Recreate` replaces each Job as soon as its predecessor is gone. `BlockingRecreate` waits until all old Jobs and pods are gone. `InPlaceRestart` lets an agent in each pod restart the containers where they are, and recreates only when a Job fails."
                    enum:
                    - Recreate
                    - BlockingRecreate
                    - InPlaceRestart
                    type: string
                  rules:
                    description: >-
                      Tried in order; the first that matches the cause of a failure decides. With no
                      match the whole set restarts. Failures that follow from that cause ask no rule
                      and cost nothing.
                    items:
                      description: >-
                        An action and the failures that it is for. A failure must pass every filter
                        that is set, so a rule with no filters matches all.
                      properties:
                        action:
                          description: "`FailJobSet` fails the set. `FailJob` gives up on the one Job while the others go on. `RestartJobSet`, `RestartReplicatedJob` and `RestartJob` replace all Jobs, those of the failed Job's replicated Job, or the one, and are charged to `maxRestarts`. With the suffix `AndIgnoreMaxRestarts` they are free."
                          enum:
                          - FailJobSet
                          - RestartJobSet
                          - RestartJobSetAndIgnoreMaxRestarts
                          - RestartJob
                          - RestartJobAndIgnoreMaxRestarts
                          - FailJob
                          - RestartReplicatedJob
                          - RestartReplicatedJobAndIgnoreMaxRestarts
                          type: string
                        name:
                          description: >-
                            Names the rule in conditions and Events. Admission fills in
                            `failurePolicyRule<position>`.
                          type: string
                        onExitCodes:
                          description: "Matches by the exit code of a container that failed by itself. Of containers that were stopped because of another failure, only one counts: a slow exit with a code from 3 to 125 that an `In` filter of a `FailJobSet` or `FailJob` rule names."
                          properties:
                            containerName:
                              description: Looks only at this container. Without it, any container counts.
                              type: string
                            operator:
                              description: "`In` matches a code that is among `values`; `NotIn` one that is not."
                              enum:
                              - In
                              - NotIn
                              type: string
                            values:
                              description: The exit codes.
                              items:
                                format: int32
                                type: integer
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - operator
                          - values
                          type: object
                        onJobFailureMessagePatterns:
                          description: >-
                            Matches when one of these regular expressions, in Go's syntax, is found
                            anywhere in the Job's failure message.
                          items:
                            type: string
                          type: array
                        onJobFailureReasons:
                          description: "Matches a Job that failed for one of these reasons: `BackoffLimitExceeded`, `DeadlineExceeded`, `FailedIndexes`, `MaxFailedIndexesExceeded`, `PodFailurePolicy` or `StartupDeadlineExceeded`. It is the reason that the pod at fault gives its Job, or would have given had it ended first."
                          items:
                            type: string
                          type: array
                        onPodFailureReasons:
                          description: "Matches when the pod at fault shows one of these: `NodeLost`; a disruption reason such as `PreemptionByScheduler`; a kubelet's reason such as `Evicted` or `OutOfcpu`; `Deleted`; `OOMKilled`; a name from `failureReasons`; or, once the startup deadline has passed, `Unschedulable` or a waiting reason such as `ImagePullBackOff`. `Disrupted` stands for a lost or faulty node, any disruption and a kubelet's refusal. With `onExitCodes`, one pod must pass both."
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        targetReplicatedJobs:
                          description: Matches the Jobs of these replicated Jobs.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      - action
                      type: object
                    type: array
                  startupDeadlineSeconds:
                    description: >-
                      A Job that has not been ready this long after it started has failed, with the
                      reason `StartupDeadlineExceeded`, and goes through the rules. Off if left out.
                    format: int32
                    minimum: 1
                    type: integer
                  teardownDeadlineSeconds:
                    description: >-
                      Deletes by force the old pods that are still there this long after their grace
                      period. Off if left out, because a pod on an unreachable node may still be
                      running.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              failureReasons:
                description: >-
                  Names for causes of failure, which rules match with `onPodFailureReasons`. The
                  first that matches is the `podReason` of the failure's record. At most 32; `[]`
                  removes them all.
                items:
                  description: >-
                    A name for one cause of failure. It has exactly one of `outputPattern`,
                    `nodeCondition` and `nodeTaint`.
                  properties:
                    name:
                      description: "What rules call it: letters, digits and `_`, starting with a letter. It cannot be a built-in reason such as `OOMKilled`."
                      type: string
                    nodeCondition:
                      description: Matches a pod whose node has this condition. `Disrupted` then matches too.
                      properties:
                        status:
                          description: "The status that means a fault: `\"True\"`, `\"False\"` or `\"Unknown\"`."
                          type: string
                        type:
                          description: The condition's type, such as one that node-problem-detector sets.
                          type: string
                      required:
                      - type
                      - status
                      type: object
                    nodeTaint:
                      description: >-
                        Matches a pod whose node has a taint with this key. `Disrupted` then matches
                        too.
                      type: string
                    outputPattern:
                      description: "Matches when this regular expression, in Go's syntax, is found anywhere in the failed container's termination message. With `terminationMessagePolicy: FallbackToLogsOnError`, that is the end of its log."
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              indexPolicies:
                description: Budgets and limits for the single Jobs, or indexes, of a replicated Job.
                items:
                  description: >-
                    Budgets and limits for the Jobs of one replicated Job. It never changes which
                    action a failure gets. The numbers may change while the set runs.
                  properties:
                    maxActive:
                      description: >-
                        The most unfinished Jobs at a time, lowest index first. If left out, all run at
                        once.
                      format: int32
                      minimum: 1
                      type: integer
                    maxFailedIndexes:
                      description: "Fails the set at once when more Jobs than this have failed for good: a number, or a percentage of `replicas` rounded down. If left out, every Job runs to its end."
                      x-kubernetes-int-or-string: true
                    maxRestartsPerIndex:
                      description: >-
                        Gives each Job a budget of its own for `RestartJob`, charged in place of
                        `maxRestarts`. A Job that has spent it is failed for good while the others go on. With
                        2, a Job runs at most 3 times.
                      format: int32
                      minimum: 0
                      type: integer
                    replicatedJob:
                      description: The name of the replicated Job.
                      type: string
                    toleratedFailedIndexes:
                      description: "With up to this many Jobs failed for good, the replicated Job still counts as complete: a number, or a percentage of `replicas` rounded down. 0 if left out."
                      x-kubernetes-int-or-string: true
                  required:
                  - replicatedJob
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - replicatedJob
                x-kubernetes-list-type: map
              managedBy:
                description: >-
                  The controller that runs this set, as a domain-prefixed path. Any value other
                  than `jobset.sigs.k8s.io/jobset-controller` makes this controller leave the set
                  alone, except to delete it after `ttlSecondsAfterFinished`.
                type: string
              network:
                description: How pods find each other by name.
                properties:
                  enableDNSHostnames:
                    description: >-
                      Lets the pods of Indexed Jobs resolve as `<jobset>-<replicated job>-<job
                      index>-<pod index>.<subdomain>`. Admission sets it to true unless you say otherwise.
                    type: boolean
                  publishNotReadyAddresses:
                    description: Publishes a pod's name before the pod is ready. True unless you say otherwise.
                    type: boolean
                  subdomain:
                    description: The name of the Service. Without it, the JobSet's name is used.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: field is immutable
                  rule: self == oldSelf
              nodeFailurePolicy:
                description: >-
                  Fails the pods of a lost or faulty node without waiting for their peers to
                  notice. Without it, or as `{}`, a node only explains failures.
                properties:
                  afterSeconds:
                    description: >-
                      A pod has failed once its node has been lost or faulty for this long, and goes
                      through the rules. Pods on a lost node are deleted by force, though they may
                      still be running. Off if left out.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              replicatedJobs:
                description: >-
                  The replicated Jobs of the set. Each makes a number of identical Jobs from one
                  template.
                items:
                  description: A number of identical Jobs, named `<jobset>-<name>-<index>`.
                  properties:
                    dependsOn:
                      description: >-
                        Earlier replicated Jobs that must reach a state before this one's Jobs are
                        created or resumed.
                      items:
                        description: A replicated Job to wait for.
                        properties:
                          name:
                            description: The name of an earlier replicated Job.
                            type: string
                          status:
                            description: "`Ready` waits until each of its Jobs is ready or finished; `Complete` until each has succeeded."
                            enum:
                            - Ready
                            - Complete
                            type: string
                        required:
                        - name
                        - status
                        type: object
                      maxItems: 5
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                      x-kubernetes-validations:
                      - message: field is immutable
                        rule: self == oldSelf
                    groupName:
                      default: default
                      description: >-
                        Replicated Jobs with the same group name are numbered together, in the labels
                        `jobset.sigs.k8s.io/job-group-index` and `jobset.sigs.k8s.io/group-replicas`.
                      type: string
                    name:
                      description: The replicated Job's name, unique in the set.
                      type: string
                    replicas:
                      default: 1
                      description: How many Jobs to make.
                      format: int32
                      minimum: 0
                      type: integer
                    template:
                      description: >-
                        The Job to make. Of its metadata, only labels and annotations are used. For the
                        fields of its spec, see `kubectl explain job.spec`.
                      properties:
                        metadata:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            creationTimestamp:
                              format: date-time
                              nullable: true
                              type: string
                            finalizers:
                              items:
                                type: string
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        spec:
                          properties:
                            activeDeadlineSeconds:
                              format: int64
                              type: integer
                            backoffLimit:
                              format: int32
                              type: integer
                            backoffLimitPerIndex:
                              format: int32
                              type: integer
                            completionMode:
                              type: string
                            completions:
                              format: int32
                              type: integer
                            managedBy:
                              type: string
                            manualSelector:
                              type: boolean
                            maxFailedIndexes:
                              format: int32
                              type: integer
                            parallelism:
                              format: int32
                              type: integer
                            podFailurePolicy:
                              properties:
                                rules:
                                  items:
                                    properties:
                                      action:
                                        type: string
                                      onExitCodes:
                                        properties:
                                          containerName:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              format: int32
                                              type: integer
                                            type: array
                                            x-kubernetes-list-type: set
                                        required:
                                        - operator
                                        - values
                                        type: object
                                      onPodConditions:
                                        items:
                                          properties:
                                            status:
                                              type: string
                                            type:
                                              type: string
                                          required:
                                          - type
                                          type: object
                                        type: array
                                    required:
                                    - action
                                    type: object
                                  type: array
                              required:
                              - rules
                              type: object
                            podReplacementPolicy:
                              type: string
                            scheduling:
                              properties:
                                disruptionMode:
                                  properties:
                                    all:
                                      type: object
                                    single:
                                      type: object
                                  type: object
                                resourceClaims:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      resourceClaimName:
                                        type: string
                                      resourceClaimTemplateName:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                schedulingConstraints:
                                  properties:
                                    topology:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      type: array
                                  type: object
                                schedulingPolicy:
                                  properties:
                                    basic:
                                      type: object
                                    gang:
                                      properties:
                                        minCount:
                                          format: int32
                                          type: integer
                                      type: object
                                  type: object
                              type: object
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            successPolicy:
                              properties:
                                rules:
                                  items:
                                    properties:
                                      succeededCount:
                                        format: int32
                                        type: integer
                                      succeededIndexes:
                                        type: string
                                    type: object
                                  type: array
                              required:
                              - rules
                              type: object
                            suspend:
                              type: boolean
                            template:
                              properties:
                                metadata:
                                  properties:
                                    annotations:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    creationTimestamp:
                                      format: date-time
                                      nullable: true
                                      type: string
                                    finalizers:
                                      items:
                                        type: string
                                      type: array
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  type: object
                                spec:
                                  properties:
                                    activeDeadlineSeconds:
                                      format: int64
                                      type: integer
                                    affinity:
                                      properties:
                                        nodeAffinity:
                                          properties:
                                            preferredDuringSchedulingIgnoredDuringExecution:
                                              items:
                                                properties:
                                                  preference:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchFields:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  weight:
                                                    format: int32
                                                    type: integer
                                                required:
                                                - preference
                                                - weight
                                                type: object
                                              type: array
                                            requiredDuringSchedulingIgnoredDuringExecution:
                                              properties:
                                                nodeSelectorTerms:
                                                  items:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchFields:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  type: array
                                              required:
                                              - nodeSelectorTerms
                                              type: object
                                              x-kubernetes-map-type: atomic
                                          type: object
                                        podAffinity:
                                          properties:
                                            preferredDuringSchedulingIgnoredDuringExecution:
                                              items:
                                                properties:
                                                  podAffinityTerm:
                                                    properties:
                                                      labelSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      matchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      mismatchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      namespaceSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      namespaces:
                                                        items:
                                                          type: string
                                                        type: array
                                                      topologyKey:
                                                        type: string
                                                    required:
                                                    - topologyKey
                                                    type: object
                                                  weight:
                                                    format: int32
                                                    type: integer
                                                required:
                                                - podAffinityTerm
                                                - weight
                                                type: object
                                              type: array
                                            requiredDuringSchedulingIgnoredDuringExecution:
                                              items:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  matchLabelKeys:
                                                    items:
                                                      type: string
                                                    type: array
                                                  mismatchLabelKeys:
                                                    items:
                                                      type: string
                                                    type: array
                                                  namespaceSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  namespaces:
                                                    items:
                                                      type: string
                                                    type: array
                                                  topologyKey:
                                                    type: string
                                                required:
                                                - topologyKey
                                                type: object
                                              type: array
                                          type: object
                                        podAntiAffinity:
                                          properties:
                                            preferredDuringSchedulingIgnoredDuringExecution:
                                              items:
                                                properties:
                                                  podAffinityTerm:
                                                    properties:
                                                      labelSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      matchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      mismatchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      namespaceSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      namespaces:
                                                        items:
                                                          type: string
                                                        type: array
                                                      topologyKey:
                                                        type: string
                                                    required:
                                                    - topologyKey
                                                    type: object
                                                  weight:
                                                    format: int32
                                                    type: integer
                                                required:
                                                - podAffinityTerm
                                                - weight
                                                type: object
                                              type: array
                                            requiredDuringSchedulingIgnoredDuringExecution:
                                              items:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  matchLabelKeys:
                                                    items:
                                                      type: string
                                                    type: array
                                                  mismatchLabelKeys:
                                                    items:
                                                      type: string
                                                    type: array
                                                  namespaceSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  namespaces:
                                                    items:
                                                      type: string
                                                    type: array
                                                  topologyKey:
                                                    type: string
                                                required:
                                                - topologyKey
                                                type: object
                                              type: array
                                          type: object
                                      type: object
                                    automountServiceAccountToken:
                                      type: boolean
                                    containers:
                                      items:
                                        properties:
                                          args:
                                            items:
                                              type: string
                                            type: array
                                          command:
                                            items:
                                              type: string
                                            type: array
                                          env:
                                            items:
                                              properties:
                                                name:
                                                  type: string
                                                value:
                                                  type: string
                                                valueFrom:
                                                  properties:
                                                    configMapKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fieldRef:
                                                      properties:
                                                        apiVersion:
                                                          type: string
                                                        fieldPath:
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fileKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        optional:
                                                          default: false
                                                          type: boolean
                                                        path:
                                                          type: string
                                                        volumeName:
                                                          type: string
                                                      required:
                                                      - key
                                                      - path
                                                      - volumeName
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    resourceFieldRef:
                                                      properties:
                                                        containerName:
                                                          type: string
                                                        divisor:
                                                          pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    secretKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                  type: object
                                              required:
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - name
                                            x-kubernetes-list-type: map
                                          envFrom:
                                            items:
                                              properties:
                                                configMapRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                                prefix:
                                                  type: string
                                                secretRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                              type: object
                                            type: array
                                          image:
                                            type: string
                                          imagePullPolicy:
                                            type: string
                                          lifecycle:
                                            properties:
                                              postStart:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              preStop:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              stopSignal:
                                                type: string
                                            type: object
                                          livenessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          name:
                                            type: string
                                          ports:
                                            items:
                                              properties:
                                                containerPort:
                                                  format: int32
                                                  type: integer
                                                hostIP:
                                                  type: string
                                                hostPort:
                                                  format: int32
                                                  type: integer
                                                name:
                                                  type: string
                                                protocol:
                                                  default: TCP
                                                  type: string
                                              required:
                                              - containerPort
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - containerPort
                                            - protocol
                                            x-kubernetes-list-type: map
                                          readinessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          resizePolicy:
                                            items:
                                              properties:
                                                resourceName:
                                                  type: string
                                                restartPolicy:
                                                  type: string
                                              required:
                                              - resourceName
                                              - restartPolicy
                                              type: object
                                            type: array
                                          resources:
                                            properties:
                                              claims:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    request:
                                                      type: string
                                                  required:
                                                  - name
                                                  type: object
                                                type: array
                                                x-kubernetes-list-map-keys:
                                                - name
                                                x-kubernetes-list-type: map
                                              limits:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                              requests:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                            type: object
                                          restartPolicy:
                                            type: string
                                          restartPolicyRules:
                                            items:
                                              properties:
                                                action:
                                                  type: string
                                                exitCodes:
                                                  properties:
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        format: int32
                                                        type: integer
                                                      type: array
                                                      x-kubernetes-list-type: set
                                                  required:
                                                  - operator
                                                  type: object
                                              required:
                                              - action
                                              type: object
                                            type: array
                                          securityContext:
                                            properties:
                                              allowPrivilegeEscalation:
                                                type: boolean
                                              appArmorProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              capabilities:
                                                properties:
                                                  add:
                                                    items:
                                                      type: string
                                                    type: array
                                                  drop:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              privileged:
                                                type: boolean
                                              procMount:
                                                type: string
                                              readOnlyRootFilesystem:
                                                type: boolean
                                              runAsGroup:
                                                format: int64
                                                type: integer
                                              runAsNonRoot:
                                                type: boolean
                                              runAsUser:
                                                format: int64
                                                type: integer
                                              seLinuxOptions:
                                                properties:
                                                  level:
                                                    type: string
                                                  role:
                                                    type: string
                                                  type:
                                                    type: string
                                                  user:
                                                    type: string
                                                type: object
                                              seccompProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              windowsOptions:
                                                properties:
                                                  gmsaCredentialSpec:
                                                    type: string
                                                  gmsaCredentialSpecName:
                                                    type: string
                                                  hostProcess:
                                                    type: boolean
                                                  runAsUserName:
                                                    type: string
                                                type: object
                                            type: object
                                          startupProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          stdin:
                                            type: boolean
                                          stdinOnce:
                                            type: boolean
                                          terminationMessagePath:
                                            type: string
                                          terminationMessagePolicy:
                                            type: string
                                          tty:
                                            type: boolean
                                          volumeDevices:
                                            items:
                                              properties:
                                                devicePath:
                                                  type: string
                                                name:
                                                  type: string
                                              required:
                                              - devicePath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - devicePath
                                            x-kubernetes-list-type: map
                                          volumeMounts:
                                            items:
                                              properties:
                                                bindMountOptions:
                                                  items:
                                                    type: string
                                                  type: array
                                                mountPath:
                                                  type: string
                                                mountPropagation:
                                                  type: string
                                                name:
                                                  type: string
                                                readOnly:
                                                  type: boolean
                                                recursiveReadOnly:
                                                  type: string
                                                subPath:
                                                  type: string
                                                subPathExpr:
                                                  type: string
                                              required:
                                              - mountPath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - mountPath
                                            x-kubernetes-list-type: map
                                          workingDir:
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    dnsConfig:
                                      properties:
                                        nameservers:
                                          items:
                                            type: string
                                          type: array
                                        options:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                          type: array
                                        searches:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    dnsPolicy:
                                      type: string
                                    enableServiceLinks:
                                      type: boolean
                                    ephemeralContainers:
                                      items:
                                        properties:
                                          args:
                                            items:
                                              type: string
                                            type: array
                                          command:
                                            items:
                                              type: string
                                            type: array
                                          env:
                                            items:
                                              properties:
                                                name:
                                                  type: string
                                                value:
                                                  type: string
                                                valueFrom:
                                                  properties:
                                                    configMapKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fieldRef:
                                                      properties:
                                                        apiVersion:
                                                          type: string
                                                        fieldPath:
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fileKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        optional:
                                                          default: false
                                                          type: boolean
                                                        path:
                                                          type: string
                                                        volumeName:
                                                          type: string
                                                      required:
                                                      - key
                                                      - path
                                                      - volumeName
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    resourceFieldRef:
                                                      properties:
                                                        containerName:
                                                          type: string
                                                        divisor:
                                                          pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    secretKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                  type: object
                                              required:
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - name
                                            x-kubernetes-list-type: map
                                          envFrom:
                                            items:
                                              properties:
                                                configMapRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                                prefix:
                                                  type: string
                                                secretRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                              type: object
                                            type: array
                                          image:
                                            type: string
                                          imagePullPolicy:
                                            type: string
                                          lifecycle:
                                            properties:
                                              postStart:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              preStop:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              stopSignal:
                                                type: string
                                            type: object
                                          livenessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          name:
                                            type: string
                                          ports:
                                            items:
                                              properties:
                                                containerPort:
                                                  format: int32
                                                  type: integer
                                                hostIP:
                                                  type: string
                                                hostPort:
                                                  format: int32
                                                  type: integer
                                                name:
                                                  type: string
                                                protocol:
                                                  default: TCP
                                                  type: string
                                              required:
                                              - containerPort
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - containerPort
                                            - protocol
                                            x-kubernetes-list-type: map
                                          readinessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          resizePolicy:
                                            items:
                                              properties:
                                                resourceName:
                                                  type: string
                                                restartPolicy:
                                                  type: string
                                              required:
                                              - resourceName
                                              - restartPolicy
                                              type: object
                                            type: array
                                          resources:
                                            properties:
                                              claims:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    request:
                                                      type: string
                                                  required:
                                                  - name
                                                  type: object
                                                type: array
                                                x-kubernetes-list-map-keys:
                                                - name
                                                x-kubernetes-list-type: map
                                              limits:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                              requests:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                            type: object
                                          restartPolicy:
                                            type: string
                                          restartPolicyRules:
                                            items:
                                              properties:
                                                action:
                                                  type: string
                                                exitCodes:
                                                  properties:
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        format: int32
                                                        type: integer
                                                      type: array
                                                      x-kubernetes-list-type: set
                                                  required:
                                                  - operator
                                                  type: object
                                              required:
                                              - action
                                              type: object
                                            type: array
                                          securityContext:
                                            properties:
                                              allowPrivilegeEscalation:
                                                type: boolean
                                              appArmorProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              capabilities:
                                                properties:
                                                  add:
                                                    items:
                                                      type: string
                                                    type: array
                                                  drop:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              privileged:
                                                type: boolean
                                              procMount:
                                                type: string
                                              readOnlyRootFilesystem:
                                                type: boolean
                                              runAsGroup:
                                                format: int64
                                                type: integer
                                              runAsNonRoot:
                                                type: boolean
                                              runAsUser:
                                                format: int64
                                                type: integer
                                              seLinuxOptions:
                                                properties:
                                                  level:
                                                    type: string
                                                  role:
                                                    type: string
                                                  type:
                                                    type: string
                                                  user:
                                                    type: string
                                                type: object
                                              seccompProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              windowsOptions:
                                                properties:
                                                  gmsaCredentialSpec:
                                                    type: string
                                                  gmsaCredentialSpecName:
                                                    type: string
                                                  hostProcess:
                                                    type: boolean
                                                  runAsUserName:
                                                    type: string
                                                type: object
                                            type: object
                                          startupProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          stdin:
                                            type: boolean
                                          stdinOnce:
                                            type: boolean
                                          targetContainerName:
                                            type: string
                                          terminationMessagePath:
                                            type: string
                                          terminationMessagePolicy:
                                            type: string
                                          tty:
                                            type: boolean
                                          volumeDevices:
                                            items:
                                              properties:
                                                devicePath:
                                                  type: string
                                                name:
                                                  type: string
                                              required:
                                              - devicePath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - devicePath
                                            x-kubernetes-list-type: map
                                          volumeMounts:
                                            items:
                                              properties:
                                                bindMountOptions:
                                                  items:
                                                    type: string
                                                  type: array
                                                mountPath:
                                                  type: string
                                                mountPropagation:
                                                  type: string
                                                name:
                                                  type: string
                                                readOnly:
                                                  type: boolean
                                                recursiveReadOnly:
                                                  type: string
                                                subPath:
                                                  type: string
                                                subPathExpr:
                                                  type: string
                                              required:
                                              - mountPath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - mountPath
                                            x-kubernetes-list-type: map
                                          workingDir:
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    evictionResponders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          priority:
                                            format: int32
                                            type: integer
                                        required:
                                        - name
                                        - priority
                                        type: object
                                      type: array
                                    hostAliases:
                                      items:
                                        properties:
                                          hostnames:
                                            items:
                                              type: string
                                            type: array
                                          ip:
                                            type: string
                                        required:
                                        - ip
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - ip
                                      x-kubernetes-list-type: map
                                    hostIPC:
                                      type: boolean
                                    hostNetwork:
                                      type: boolean
                                    hostPID:
                                      type: boolean
                                    hostUsers:
                                      type: boolean
                                    hostname:
                                      type: string
                                    hostnameOverride:
                                      type: string
                                    imagePullSecrets:
                                      items:
                                        properties:
                                          name:
                                            default: ""
                                            type: string
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    initContainers:
                                      items:
                                        properties:
                                          args:
                                            items:
                                              type: string
                                            type: array
                                          command:
                                            items:
                                              type: string
                                            type: array
                                          env:
                                            items:
                                              properties:
                                                name:
                                                  type: string
                                                value:
                                                  type: string
                                                valueFrom:
                                                  properties:
                                                    configMapKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fieldRef:
                                                      properties:
                                                        apiVersion:
                                                          type: string
                                                        fieldPath:
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    fileKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        optional:
                                                          default: false
                                                          type: boolean
                                                        path:
                                                          type: string
                                                        volumeName:
                                                          type: string
                                                      required:
                                                      - key
                                                      - path
                                                      - volumeName
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    resourceFieldRef:
                                                      properties:
                                                        containerName:
                                                          type: string
                                                        divisor:
                                                          pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    secretKeyRef:
                                                      properties:
                                                        key:
                                                          type: string
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      required:
                                                      - key
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                  type: object
                                              required:
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - name
                                            x-kubernetes-list-type: map
                                          envFrom:
                                            items:
                                              properties:
                                                configMapRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                                prefix:
                                                  type: string
                                                secretRef:
                                                  properties:
                                                    name:
                                                      default: ""
                                                      type: string
                                                    optional:
                                                      type: boolean
                                                  type: object
                                              type: object
                                            type: array
                                          image:
                                            type: string
                                          imagePullPolicy:
                                            type: string
                                          lifecycle:
                                            properties:
                                              postStart:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              preStop:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      protocol:
                                                        type: string
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                  sleep:
                                                    properties:
                                                      seconds:
                                                        format: int64
                                                        type: integer
                                                    required:
                                                    - seconds
                                                    type: object
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                type: object
                                              stopSignal:
                                                type: string
                                            type: object
                                          livenessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          name:
                                            type: string
                                          ports:
                                            items:
                                              properties:
                                                containerPort:
                                                  format: int32
                                                  type: integer
                                                hostIP:
                                                  type: string
                                                hostPort:
                                                  format: int32
                                                  type: integer
                                                name:
                                                  type: string
                                                protocol:
                                                  default: TCP
                                                  type: string
                                              required:
                                              - containerPort
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - containerPort
                                            - protocol
                                            x-kubernetes-list-type: map
                                          readinessProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          resizePolicy:
                                            items:
                                              properties:
                                                resourceName:
                                                  type: string
                                                restartPolicy:
                                                  type: string
                                              required:
                                              - resourceName
                                              - restartPolicy
                                              type: object
                                            type: array
                                          resources:
                                            properties:
                                              claims:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    request:
                                                      type: string
                                                  required:
                                                  - name
                                                  type: object
                                                type: array
                                                x-kubernetes-list-map-keys:
                                                - name
                                                x-kubernetes-list-type: map
                                              limits:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                              requests:
                                                additionalProperties:
                                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                            type: object
                                          restartPolicy:
                                            type: string
                                          restartPolicyRules:
                                            items:
                                              properties:
                                                action:
                                                  type: string
                                                exitCodes:
                                                  properties:
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        format: int32
                                                        type: integer
                                                      type: array
                                                      x-kubernetes-list-type: set
                                                  required:
                                                  - operator
                                                  type: object
                                              required:
                                              - action
                                              type: object
                                            type: array
                                          securityContext:
                                            properties:
                                              allowPrivilegeEscalation:
                                                type: boolean
                                              appArmorProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              capabilities:
                                                properties:
                                                  add:
                                                    items:
                                                      type: string
                                                    type: array
                                                  drop:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              privileged:
                                                type: boolean
                                              procMount:
                                                type: string
                                              readOnlyRootFilesystem:
                                                type: boolean
                                              runAsGroup:
                                                format: int64
                                                type: integer
                                              runAsNonRoot:
                                                type: boolean
                                              runAsUser:
                                                format: int64
                                                type: integer
                                              seLinuxOptions:
                                                properties:
                                                  level:
                                                    type: string
                                                  role:
                                                    type: string
                                                  type:
                                                    type: string
                                                  user:
                                                    type: string
                                                type: object
                                              seccompProfile:
                                                properties:
                                                  localhostProfile:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - type
                                                type: object
                                              windowsOptions:
                                                properties:
                                                  gmsaCredentialSpec:
                                                    type: string
                                                  gmsaCredentialSpecName:
                                                    type: string
                                                  hostProcess:
                                                    type: boolean
                                                  runAsUserName:
                                                    type: string
                                                type: object
                                            type: object
                                          startupProbe:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                              failureThreshold:
                                                format: int32
                                                type: integer
                                              grpc:
                                                properties:
                                                  mode:
                                                    type: string
                                                  port:
                                                    format: int32
                                                    type: integer
                                                  service:
                                                    default: ""
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              httpGet:
                                                properties:
                                                  host:
                                                    type: string
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    type: array
                                                  path:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                  protocol:
                                                    type: string
                                                  scheme:
                                                    type: string
                                                required:
                                                - port
                                                type: object
                                              initialDelaySeconds:
                                                format: int32
                                                type: integer
                                              periodSeconds:
                                                format: int32
                                                type: integer
                                              successThreshold:
                                                format: int32
                                                type: integer
                                              tcpSocket:
                                                properties:
                                                  host:
                                                    type: string
                                                  port:
                                                    x-kubernetes-int-or-string: true
                                                required:
                                                - port
                                                type: object
                                              terminationGracePeriodSeconds:
                                                format: int64
                                                type: integer
                                              timeoutSeconds:
                                                format: int32
                                                type: integer
                                            type: object
                                          stdin:
                                            type: boolean
                                          stdinOnce:
                                            type: boolean
                                          terminationMessagePath:
                                            type: string
                                          terminationMessagePolicy:
                                            type: string
                                          tty:
                                            type: boolean
                                          volumeDevices:
                                            items:
                                              properties:
                                                devicePath:
                                                  type: string
                                                name:
                                                  type: string
                                              required:
                                              - devicePath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - devicePath
                                            x-kubernetes-list-type: map
                                          volumeMounts:
                                            items:
                                              properties:
                                                bindMountOptions:
                                                  items:
                                                    type: string
                                                  type: array
                                                mountPath:
                                                  type: string
                                                mountPropagation:
                                                  type: string
                                                name:
                                                  type: string
                                                readOnly:
                                                  type: boolean
                                                recursiveReadOnly:
                                                  type: string
                                                subPath:
                                                  type: string
                                                subPathExpr:
                                                  type: string
                                              required:
                                              - mountPath
                                              - name
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys:
                                            - mountPath
                                            x-kubernetes-list-type: map
                                          workingDir:
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    nodeName:
                                      type: string
                                    nodeSelector:
                                      additionalProperties:
                                        type: string
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    os:
                                      properties:
                                        name:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    overhead:
                                      additionalProperties:
                                        pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    preemptionPolicy:
                                      type: string
                                    priority:
                                      format: int32
                                      type: integer
                                    priorityClassName:
                                      type: string
                                    readinessGates:
                                      items:
                                        properties:
                                          conditionType:
                                            type: string
                                        required:
                                        - conditionType
                                        type: object
                                      type: array
                                    resourceClaims:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          resourceClaimName:
                                            type: string
                                          resourceClaimTemplateName:
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    resources:
                                      properties:
                                        claims:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              request:
                                                type: string
                                            required:
                                            - name
                                            type: object
                                          type: array
                                          x-kubernetes-list-map-keys:
                                          - name
                                          x-kubernetes-list-type: map
                                        limits:
                                          additionalProperties:
                                            pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        requests:
                                          additionalProperties:
                                            pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                      type: object
                                    restartPolicy:
                                      type: string
                                    runtimeClassName:
                                      type: string
                                    schedulerName:
                                      type: string
                                    schedulingGates:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                    schedulingGroup:
                                      properties:
                                        podGroupName:
                                          type: string
                                      type: object
                                    securityContext:
                                      properties:
                                        appArmorProfile:
                                          properties:
                                            localhostProfile:
                                              type: string
                                            type:
                                              type: string
                                          required:
                                          - type
                                          type: object
                                        fsGroup:
                                          format: int64
                                          type: integer
                                        fsGroupChangePolicy:
                                          type: string
                                        runAsGroup:
                                          format: int64
                                          type: integer
                                        runAsNonRoot:
                                          type: boolean
                                        runAsUser:
                                          format: int64
                                          type: integer
                                        seLinuxChangePolicy:
                                          type: string
                                        seLinuxOptions:
                                          properties:
                                            level:
                                              type: string
                                            role:
                                              type: string
                                            type:
                                              type: string
                                            user:
                                              type: string
                                          type: object
                                        seccompProfile:
                                          properties:
                                            localhostProfile:
                                              type: string
                                            type:
                                              type: string
                                          required:
                                          - type
                                          type: object
                                        supplementalGroups:
                                          items:
                                            format: int64
                                            type: integer
                                          type: array
                                        supplementalGroupsPolicy:
                                          type: string
                                        sysctls:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        windowsOptions:
                                          properties:
                                            gmsaCredentialSpec:
                                              type: string
                                            gmsaCredentialSpecName:
                                              type: string
                                            hostProcess:
                                              type: boolean
                                            runAsUserName:
                                              type: string
                                          type: object
                                      type: object
                                    serviceAccount:
                                      type: string
                                    serviceAccountName:
                                      type: string
                                    setHostnameAsFQDN:
                                      type: boolean
                                    shareProcessNamespace:
                                      type: boolean
                                    subdomain:
                                      type: string
                                    terminationGracePeriodSeconds:
                                      format: int64
                                      type: integer
                                    tolerations:
                                      items:
                                        properties:
                                          effect:
                                            type: string
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          tolerationSeconds:
                                            format: int64
                                            type: integer
                                          value:
                                            type: string
                                        type: object
                                      type: array
                                    topologySpreadConstraints:
                                      items:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchLabels:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          matchLabelKeys:
                                            items:
                                              type: string
                                            type: array
                                          maxSkew:
                                            format: int32
                                            type: integer
                                          minDomains:
                                            format: int32
                                            type: integer
                                          nodeAffinityPolicy:
                                            type: string
                                          nodeTaintsPolicy:
                                            type: string
                                          topologyKey:
                                            type: string
                                          whenUnsatisfiable:
                                            type: string
                                        required:
                                        - maxSkew
                                        - topologyKey
                                        - whenUnsatisfiable
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - topologyKey
                                      - whenUnsatisfiable
                                      x-kubernetes-list-type: map
                                    volumes:
                                      items:
                                        properties:
                                          awsElasticBlockStore:
                                            properties:
                                              fsType:
                                                type: string
                                              partition:
                                                format: int32
                                                type: integer
                                              readOnly:
                                                type: boolean
                                              volumeID:
                                                type: string
                                            required:
                                            - volumeID
                                            type: object
                                          azureDisk:
                                            properties:
                                              cachingMode:
                                                default: ReadWrite
                                                type: string
                                              diskName:
                                                type: string
                                              diskURI:
                                                type: string
                                              fsType:
                                                default: ext4
                                                type: string
                                              kind:
                                                default: Shared
                                                type: string
                                              readOnly:
                                                default: false
                                                type: boolean
                                            required:
                                            - diskName
                                            - diskURI
                                            type: object
                                          azureFile:
                                            properties:
                                              readOnly:
                                                type: boolean
                                              secretName:
                                                type: string
                                              shareName:
                                                type: string
                                            required:
                                            - secretName
                                            - shareName
                                            type: object
                                          cephfs:
                                            properties:
                                              monitors:
                                                items:
                                                  type: string
                                                type: array
                                              path:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              secretFile:
                                                type: string
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              user:
                                                type: string
                                            required:
                                            - monitors
                                            type: object
                                          cinder:
                                            properties:
                                              fsType:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              volumeID:
                                                type: string
                                            required:
                                            - volumeID
                                            type: object
                                          configMap:
                                            properties:
                                              defaultMode:
                                                format: int32
                                                type: integer
                                              defaultUser:
                                                format: int64
                                                type: integer
                                              items:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    mode:
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      type: string
                                                    user:
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              name:
                                                default: ""
                                                type: string
                                              optional:
                                                type: boolean
                                            type: object
                                          csi:
                                            properties:
                                              driver:
                                                type: string
                                              fsType:
                                                type: string
                                              nodePublishSecretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              readOnly:
                                                type: boolean
                                              volumeAttributes:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            required:
                                            - driver
                                            type: object
                                          downwardAPI:
                                            properties:
                                              defaultMode:
                                                format: int32
                                                type: integer
                                              defaultUser:
                                                format: int64
                                                type: integer
                                              items:
                                                items:
                                                  properties:
                                                    fieldRef:
                                                      properties:
                                                        apiVersion:
                                                          type: string
                                                        fieldPath:
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    mode:
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      type: string
                                                    resourceFieldRef:
                                                      properties:
                                                        containerName:
                                                          type: string
                                                        divisor:
                                                          pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    user:
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - path
                                                  type: object
                                                type: array
                                            type: object
                                          emptyDir:
                                            properties:
                                              medium:
                                                type: string
                                              mode:
                                                format: int32
                                                type: integer
                                              sizeLimit:
                                                pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                x-kubernetes-preserve-unknown-fields: true
                                            type: object
                                          ephemeral:
                                            properties:
                                              volumeClaimTemplate:
                                                properties:
                                                  metadata:
                                                    properties:
                                                      annotations:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                      creationTimestamp:
                                                        format: date-time
                                                        nullable: true
                                                        type: string
                                                      finalizers:
                                                        items:
                                                          type: string
                                                        type: array
                                                      labels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                      name:
                                                        type: string
                                                      namespace:
                                                        type: string
                                                    type: object
                                                  spec:
                                                    properties:
                                                      accessModes:
                                                        items:
                                                          type: string
                                                        type: array
                                                      dataSource:
                                                        properties:
                                                          apiGroup:
                                                            nullable: true
                                                            type: string
                                                          kind:
                                                            type: string
                                                          name:
                                                            type: string
                                                        required:
                                                        - kind
                                                        - name
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      dataSourceRef:
                                                        properties:
                                                          apiGroup:
                                                            nullable: true
                                                            type: string
                                                          kind:
                                                            type: string
                                                          name:
                                                            type: string
                                                          namespace:
                                                            type: string
                                                        required:
                                                        - kind
                                                        - name
                                                        type: object
                                                      resources:
                                                        properties:
                                                          limits:
                                                            additionalProperties:
                                                              pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: object
                                                          requests:
                                                            additionalProperties:
                                                              pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: object
                                                        type: object
                                                      selector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      storageClassName:
                                                        type: string
                                                      volumeAttributesClassName:
                                                        type: string
                                                      volumeMode:
                                                        type: string
                                                      volumeName:
                                                        type: string
                                                    type: object
                                                required:
                                                - spec
                                                type: object
                                            type: object
                                          fc:
                                            properties:
                                              fsType:
                                                type: string
                                              lun:
                                                format: int32
                                                type: integer
                                              readOnly:
                                                type: boolean
                                              targetWWNs:
                                                items:
                                                  type: string
                                                type: array
                                              wwids:
                                                items:
                                                  type: string
                                                type: array
                                            type: object
                                          flexVolume:
                                            properties:
                                              driver:
                                                type: string
                                              fsType:
                                                type: string
                                              options:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                            required:
                                            - driver
                                            type: object
                                          flocker:
                                            properties:
                                              datasetName:
                                                type: string
                                              datasetUUID:
                                                type: string
                                            type: object
                                          gcePersistentDisk:
                                            properties:
                                              fsType:
                                                type: string
                                              partition:
                                                format: int32
                                                type: integer
                                              pdName:
                                                type: string
                                              readOnly:
                                                type: boolean
                                            required:
                                            - pdName
                                            type: object
                                          gitRepo:
                                            properties:
                                              directory:
                                                type: string
                                              repository:
                                                type: string
                                              revision:
                                                type: string
                                            required:
                                            - repository
                                            type: object
                                          glusterfs:
                                            properties:
                                              endpoints:
                                                type: string
                                              path:
                                                type: string
                                              readOnly:
                                                type: boolean
                                            required:
                                            - endpoints
                                            - path
                                            type: object
                                          hostPath:
                                            properties:
                                              path:
                                                type: string
                                              type:
                                                type: string
                                            required:
                                            - path
                                            type: object
                                          image:
                                            properties:
                                              pullPolicy:
                                                type: string
                                              reference:
                                                type: string
                                            type: object
                                          iscsi:
                                            properties:
                                              chapAuthDiscovery:
                                                type: boolean
                                              chapAuthSession:
                                                type: boolean
                                              fsType:
                                                type: string
                                              initiatorName:
                                                type: string
                                              iqn:
                                                type: string
                                              iscsiInterface:
                                                default: default
                                                type: string
                                              lun:
                                                format: int32
                                                type: integer
                                              portals:
                                                items:
                                                  type: string
                                                type: array
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              targetPortal:
                                                type: string
                                            required:
                                            - iqn
                                            - lun
                                            - targetPortal
                                            type: object
                                          name:
                                            type: string
                                          nfs:
                                            properties:
                                              path:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              server:
                                                type: string
                                            required:
                                            - path
                                            - server
                                            type: object
                                          persistentVolumeClaim:
                                            properties:
                                              claimName:
                                                type: string
                                              readOnly:
                                                type: boolean
                                            required:
                                            - claimName
                                            type: object
                                          photonPersistentDisk:
                                            properties:
                                              fsType:
                                                type: string
                                              pdID:
                                                type: string
                                            required:
                                            - pdID
                                            type: object
                                          portworxVolume:
                                            properties:
                                              fsType:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              volumeID:
                                                type: string
                                            required:
                                            - volumeID
                                            type: object
                                          projected:
                                            properties:
                                              defaultMode:
                                                format: int32
                                                type: integer
                                              defaultUser:
                                                format: int64
                                                type: integer
                                              sources:
                                                items:
                                                  properties:
                                                    clusterTrustBundle:
                                                      properties:
                                                        labelSelector:
                                                          properties:
                                                            matchExpressions:
                                                              items:
                                                                properties:
                                                                  key:
                                                                    type: string
                                                                  operator:
                                                                    type: string
                                                                  values:
                                                                    items:
                                                                      type: string
                                                                    type: array
                                                                required:
                                                                - key
                                                                - operator
                                                                type: object
                                                              type: array
                                                            matchLabels:
                                                              additionalProperties:
                                                                type: string
                                                              type: object
                                                          type: object
                                                          x-kubernetes-map-type: atomic
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                        path:
                                                          type: string
                                                        signerName:
                                                          type: string
                                                        user:
                                                          format: int64
                                                          type: integer
                                                      required:
                                                      - path
                                                      type: object
                                                    configMap:
                                                      properties:
                                                        items:
                                                          items:
                                                            properties:
                                                              key:
                                                                type: string
                                                              mode:
                                                                format: int32
                                                                type: integer
                                                              path:
                                                                type: string
                                                              user:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - key
                                                            - path
                                                            type: object
                                                          type: array
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                    downwardAPI:
                                                      properties:
                                                        items:
                                                          items:
                                                            properties:
                                                              fieldRef:
                                                                properties:
                                                                  apiVersion:
                                                                    type: string
                                                                  fieldPath:
                                                                    type: string
                                                                required:
                                                                - fieldPath
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              mode:
                                                                format: int32
                                                                type: integer
                                                              path:
                                                                type: string
                                                              resourceFieldRef:
                                                                properties:
                                                                  containerName:
                                                                    type: string
                                                                  divisor:
                                                                    pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                  resource:
                                                                    type: string
                                                                required:
                                                                - resource
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              user:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - path
                                                            type: object
                                                          type: array
                                                      type: object
                                                    podCertificate:
                                                      properties:
                                                        certificateChainPath:
                                                          type: string
                                                        credentialBundlePath:
                                                          type: string
                                                        keyPath:
                                                          type: string
                                                        keyType:
                                                          type: string
                                                        maxExpirationSeconds:
                                                          format: int32
                                                          type: integer
                                                        signerName:
                                                          type: string
                                                        user:
                                                          format: int64
                                                          type: integer
                                                        userAnnotations:
                                                          additionalProperties:
                                                            type: string
                                                          type: object
                                                      required:
                                                      - keyType
                                                      - signerName
                                                      type: object
                                                    secret:
                                                      properties:
                                                        items:
                                                          items:
                                                            properties:
                                                              key:
                                                                type: string
                                                              mode:
                                                                format: int32
                                                                type: integer
                                                              path:
                                                                type: string
                                                              user:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - key
                                                            - path
                                                            type: object
                                                          type: array
                                                        name:
                                                          default: ""
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                    serviceAccountToken:
                                                      properties:
                                                        audience:
                                                          type: string
                                                        expirationSeconds:
                                                          format: int64
                                                          type: integer
                                                        path:
                                                          type: string
                                                        user:
                                                          format: int64
                                                          type: integer
                                                      required:
                                                      - path
                                                      type: object
                                                  type: object
                                                nullable: true
                                                type: array
                                            type: object
                                          quobyte:
                                            properties:
                                              group:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              registry:
                                                type: string
                                              tenant:
                                                type: string
                                              user:
                                                type: string
                                              volume:
                                                type: string
                                            required:
                                            - registry
                                            - volume
                                            type: object
                                          rbd:
                                            properties:
                                              fsType:
                                                type: string
                                              image:
                                                type: string
                                              keyring:
                                                default: /etc/ceph/keyring
                                                type: string
                                              monitors:
                                                items:
                                                  type: string
                                                type: array
                                              pool:
                                                default: rbd
                                                type: string
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              user:
                                                default: admin
                                                type: string
                                            required:
                                            - image
                                            - monitors
                                            type: object
                                          scaleIO:
                                            properties:
                                              fsType:
                                                default: xfs
                                                type: string
                                              gateway:
                                                type: string
                                              protectionDomain:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              sslEnabled:
                                                type: boolean
                                              storageMode:
                                                default: ThinProvisioned
                                                type: string
                                              storagePool:
                                                type: string
                                              system:
                                                type: string
                                              volumeName:
                                                type: string
                                            required:
                                            - gateway
                                            - secretRef
                                            - system
                                            type: object
                                          secret:
                                            properties:
                                              defaultMode:
                                                format: int32
                                                type: integer
                                              defaultUser:
                                                format: int64
                                                type: integer
                                              items:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    mode:
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      type: string
                                                    user:
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              optional:
                                                type: boolean
                                              secretName:
                                                type: string
                                            type: object
                                          storageos:
                                            properties:
                                              fsType:
                                                type: string
                                              readOnly:
                                                type: boolean
                                              secretRef:
                                                properties:
                                                  name:
                                                    default: ""
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              volumeName:
                                                type: string
                                              volumeNamespace:
                                                type: string
                                            type: object
                                          vsphereVolume:
                                            properties:
                                              fsType:
                                                type: string
                                              storagePolicyID:
                                                type: string
                                              storagePolicyName:
                                                type: string
                                              volumePath:
                                                type: string
                                            required:
                                            - volumePath
                                            type: object
                                        required:
                                        - name
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys:
                                      - name
                                      x-kubernetes-list-type: map
                                  required:
                                  - containers
                                  type: object
                              type: object
                            ttlSecondsAfterFinished:
                              format: int32
                              type: integer
                          required:
                          - template
                          type: object
                      type: object
                  required:
                  - name
                  - template
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              scheduling:
                description: >-
                  Groups of pods that are scheduled together. Without `replicatedJobs` all pods
                  of the set form one group, so `{}` asks for one gang. The pods' `schedulerName`
                  picks the kind of PodGroup. It can be added or changed only while the set is
                  suspended, and never removed.
                properties:
                  disruptionMode:
                    description: Whether the pods are preempted singly or together. `single` if left out.
                    properties:
                      all:
                        description: >-
                          Pods are preempted together, which only Kubernetes' own PodGroups can ask for.
                          Write `{}`.
                        type: object
                      single:
                        description: Pods are preempted singly. Write `{}`.
                        type: object
                    type: object
                  replicatedJobs:
                    description: >-
                      Splits the set into at most 8 groups. Each replicated Job must be targeted
                      exactly once.
                    items:
                      description: >-
                        One group for all Jobs of the targets or, with `job`, one group for each Job of
                        one target.
                      properties:
                        disruptionMode:
                          description: Whether the pods are preempted singly or together. `single` if left out.
                          properties:
                            all:
                              description: >-
                                Pods are preempted together, which only Kubernetes' own PodGroups can ask for.
                                Write `{}`.
                              type: object
                            single:
                              description: Pods are preempted singly. Write `{}`.
                              type: object
                          type: object
                        job:
                          description: Makes each Job of the one target a group of its own; `{}` is enough.
                          properties:
                            disruptionMode:
                              description: Whether the pods are preempted singly or together. `single` if left out.
                              properties:
                                all:
                                  description: >-
                                    Pods are preempted together, which only Kubernetes' own PodGroups can ask for.
                                    Write `{}`.
                                  type: object
                                single:
                                  description: Pods are preempted singly. Write `{}`.
                                  type: object
                              type: object
                            resourceClaims:
                              description: >-
                                ResourceClaims that the pods of one Job share. Repeat each one exactly in the
                                pod template's `resourceClaims`.
                              items:
                                description: A ResourceClaim of a group, with exactly one source.
                                properties:
                                  name:
                                    description: The name by which pods refer to it, unique in the group.
                                    type: string
                                  resourceClaimName:
                                    description: A ResourceClaim that exists in the set's namespace.
                                    type: string
                                  resourceClaimTemplateName:
                                    description: A ResourceClaimTemplate, from which each group gets a claim of its own.
                                    type: string
                                required:
                                - name
                                type: object
                              maxItems: 4
                              type: array
                              x-kubernetes-list-type: atomic
                            schedulingConstraints:
                              description: Where the group must fit. Only Kubernetes' own PodGroups can say this.
                              properties:
                                topology:
                                  description: >-
                                    At most one node label. The whole group runs on nodes that share one value of
                                    it.
                                  items:
                                    description: One level of the cluster's topology.
                                    properties:
                                      key:
                                        description: The key of a node label, such as `topology.kubernetes.io/zone`.
                                        type: string
                                    required:
                                    - key
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            schedulingPolicy:
                              description: Whether the pods are placed together or one by one. `gang` if left out.
                              properties:
                                basic:
                                  description: Pods are placed one by one. Write `{}`.
                                  type: object
                                gang:
                                  description: No pod is placed until all that are due to run together can be.
                                  properties:
                                    minCount:
                                      description: >-
                                        How many of the Job's pods are enough to start, at most `parallelism`. All of
                                        them if left out.
                                      format: int32
                                      minimum: 1
                                      type: integer
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: must have exactly one of basic and gang
                                rule: has(self.basic) != has(self.gang)
                          type: object
                        schedulingConstraints:
                          description: Where the group must fit. Only Kubernetes' own PodGroups can say this.
                          properties:
                            topology:
                              description: >-
                                At most one node label. The whole group runs on nodes that share one value of
                                it.
                              items:
                                description: One level of the cluster's topology.
                                properties:
                                  key:
                                    description: The key of a node label, such as `topology.kubernetes.io/zone`.
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        schedulingPolicy:
                          description: Whether the pods are placed together or one by one. `gang` if left out.
                          properties:
                            basic:
                              description: Pods are placed one by one. Write `{}`.
                              type: object
                            gang:
                              description: No pod is placed until all that are due to run together can be.
                              properties:
                                minGroupCount:
                                  description: Reserved for gangs of gangs. Any value is refused.
                                  format: int32
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: minGroupCount is not supported
                                rule: "!has(self.minGroupCount)"
                          type: object
                          x-kubernetes-validations:
                          - message: must have exactly one of basic and gang
                            rule: has(self.basic) != has(self.gang)
                        targetReplicatedJobs:
                          description: The names of the replicated Jobs.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 50
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - targetReplicatedJobs
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          schedulingPolicy, schedulingConstraints and disruptionMode cannot be set beside
                          job
                        rule: "!has(self.job) || !has(self.schedulingPolicy) && !has(self.schedulingConstraints) && !has(self.disruptionMode)"
                      - message: an item with job must have exactly one target
                        rule: "!has(self.job) || size(self.targetReplicatedJobs) == 1"
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  schedulingConstraints:
                    description: Where the group must fit. Only Kubernetes' own PodGroups can say this.
                    properties:
                      topology:
                        description: >-
                          At most one node label. The whole group runs on nodes that share one value of
                          it.
                        items:
                          description: One level of the cluster's topology.
                          properties:
                            key:
                              description: The key of a node label, such as `topology.kubernetes.io/zone`.
                              type: string
                          required:
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  schedulingPolicy:
                    description: Whether the pods are placed together or one by one. `gang` if left out.
                    properties:
                      basic:
                        description: Pods are placed one by one. Write `{}`.
                        type: object
                      gang:
                        description: No pod is placed until all that are due to run together can be.
                        properties:
                          minGroupCount:
                            description: Reserved for gangs of gangs. Any value is refused.
                            format: int32
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: minGroupCount is not supported
                          rule: "!has(self.minGroupCount)"
                    type: object
                    x-kubernetes-validations:
                    - message: must have exactly one of basic and gang
                      rule: has(self.basic) != has(self.gang)
                type: object
                x-kubernetes-validations:
                - message: >-
                    schedulingPolicy, schedulingConstraints and disruptionMode cannot be set beside
                    replicatedJobs
                  rule: "!has(self.replicatedJobs) || size(self.replicatedJobs) == 0 || !has(self.schedulingPolicy) && !has(self.schedulingConstraints) && !has(self.disruptionMode)"
              startupPolicy:
                description: "Starts the replicated Jobs one after another. Deprecated: `dependsOn` says the same and more."
                properties:
                  startupPolicyOrder:
                    description: "`InOrder` starts a replicated Job once all those before it are ready; `AnyOrder` starts all at once."
                    enum:
                    - AnyOrder
                    - InOrder
                    type: string
                required:
                - startupPolicyOrder
                type: object
                x-kubernetes-validations:
                - message: field is immutable
                  rule: self == oldSelf
              successPolicy:
                description: Which Jobs must succeed for the set to complete. By default all of them must.
                properties:
                  operator:
                    description: "`All` needs every targeted Job to succeed; `Any` needs one."
                    enum:
                    - All
                    - Any
                    type: string
                  targetReplicatedJobs:
                    description: The replicated Jobs that count. Empty means all of them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - operator
                type: object
                x-kubernetes-validations:
                - message: field is immutable
                  rule: self == oldSelf
              supervisor:
                description: >-
                  Restarts processes inside their containers instead of replacing pods, and can
                  catch hangs. `{}` is enough. The failure policy still decides what restarts. It
                  cannot be added or removed.
                properties:
                  container:
                    description: >-
                      The container whose process is supervised. Every template must have it, with a
                      `command`. Each template's first container if left out. It cannot be changed.
                    type: string
                  maxProcessRestartsInARow:
                    description: >-
                      After this many restarts of processes in one streak, the next restart replaces
                      the pods. 3 if left out.
                    format: int32
                    minimum: 0
                    type: integer
                  progress:
                    description: Fails processes that hang, with the pod reason `Stalled`. Off if left out.
                    properties:
                      dumpSignal:
                        description: >-
                          A signal, such as `SIGUSR1`, that stalled processes get a second before they
                          are stopped, so that they can print their stacks.
                        type: string
                      everySeconds:
                        description: The longest time between two signs of progress. 300 if left out.
                        format: int32
                        minimum: 1
                        type: integer
                      file:
                        description: >-
                          The absolute path of a file in the container, whose modification time must
                          change.
                        type: string
                      firstWithinSeconds:
                        description: >-
                          The longest time from each start to the first sign of progress. No limit if
                          left out.
                        format: int32
                        minimum: 1
                        type: integer
                      outputPattern:
                        description: >-
                          A line of stdout or stderr in which this regular expression, in Go's syntax, is
                          found. Any line counts if both this and `file` are left out.
                        type: string
                      per:
                        description: "Within what one pod's progress is enough: the whole `Set`, which is the default, or each `Job`."
                        enum:
                        - Set
                        - Job
                        type: string
                    type: object
                  stopGraceSeconds:
                    description: >-
                      The time between SIGTERM and SIGKILL for a process that must restart. 5 if left
                      out.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              suspend:
                description: >-
                  While true, every unfinished Job is suspended, and the scheduling fields and
                  resources of the pod templates may be edited.
                type: boolean
              sweeps:
                description: "The replicated Jobs whose indexes are steered one by one: given parameters, cancelled, retried or added to. Items can be added while the set runs, but not removed."
                items:
                  description: >-
                    Steers the Jobs of one replicated Job one by one. Their containers get the
                    variable `JOBSET_INDEX`, and `replicas` may grow until the set has finished. A list
                    of indexes is written as `3,17,40-45`, or as a bare number.
                  properties:
                    cancelledIndexes:
                      description: >-
                        The Jobs of these indexes are deleted or never made, and success no longer
                        needs them. An index that has finished stays as it is. The list can only grow.
                      x-kubernetes-int-or-string: true
                    indexes:
                      description: >-
                        Only these indexes run, under their own numbers. The others are not counted. It
                        is fixed when the set is created. If left out, all run.
                      x-kubernetes-int-or-string: true
                    parameters:
                      description: >-
                        One map for each index, given to its containers as variables, in place of any
                        of the same name in the template. Values are plain text. Those of an index that is
                        not running can be edited. At most 512 KiB in all.
                      items:
                        additionalProperties:
                          type: string
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    replicatedJob:
                      description: The name of the replicated Job.
                      type: string
                    retries:
                      description: "Each item is a list of indexes, and is acted on once: those of them that have failed for good run again, with a new budget of their own. Items can only be added, at the end."
                      items:
                        x-kubernetes-int-or-string: true
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - replicatedJob
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - replicatedJob
                x-kubernetes-list-type: map
              ttlSecondsAfterFinished:
                description: >-
                  Deletes the set this many seconds after it completes or fails. Without it, the
                  set stays.
                format: int32
                minimum: 0
                type: integer
              volumeClaimPolicies:
                description: >-
                  PersistentVolumeClaims to create for the set. All Jobs share them, and restarts
                  keep them.
                items:
                  description: Claims that share one retention policy.
                  properties:
                    retentionPolicy:
                      description: What becomes of the claims when the set is deleted.
                      properties:
                        whenDeleted:
                          default: Delete
                          description: "`Delete` removes the claims with the set; `Retain` keeps them, and a later set of the same name uses them again."
                          enum:
                          - Delete
                          - Retain
                          type: string
                      type: object
                    templates:
                      description: >-
                        Each makes one claim, `<template name>-<jobset>`. A container gets it by
                        mounting a volume with the template's name; do not declare that volume yourself.
                      items:
                        properties:
                          apiVersion:
                            type: string
                          kind:
                            type: string
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              creationTimestamp:
                                format: date-time
                                nullable: true
                                type: string
                              finalizers:
                                items:
                                  type: string
                                type: array
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                              name:
                                type: string
                              namespace:
                                type: string
                                x-kubernetes-validations:
                                - message: a claim is always in its JobSet's namespace
                                  rule: size(self) == 0
                            type: object
                          spec:
                            properties:
                              accessModes:
                                items:
                                  type: string
                                type: array
                              dataSource:
                                properties:
                                  apiGroup:
                                    nullable: true
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - kind
                                - name
                                type: object
                                x-kubernetes-map-type: atomic
                              dataSourceRef:
                                properties:
                                  apiGroup:
                                    nullable: true
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - kind
                                - name
                                type: object
                              resources:
                                properties:
                                  limits:
                                    additionalProperties:
                                      pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  requests:
                                    additionalProperties:
                                      pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                type: object
                              selector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              storageClassName:
                                type: string
                              volumeAttributesClassName:
                                type: string
                              volumeMode:
                                type: string
                              volumeName:
                                type: string
                            type: object
                          status:
                            properties:
                              accessModes:
                                items:
                                  type: string
                                type: array
                              allocatedResourceStatuses:
                                additionalProperties:
                                  type: string
                                type: object
                              allocatedResources:
                                additionalProperties:
                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              capacity:
                                additionalProperties:
                                  pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              conditions:
                                items:
                                  properties:
                                    lastProbeTime:
                                      format: date-time
                                      type: string
                                    lastTransitionTime:
                                      format: date-time
                                      type: string
                                    message:
                                      type: string
                                    reason:
                                      type: string
                                    status:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - status
                                  - type
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys:
                                - type
                                x-kubernetes-list-type: map
                              currentVolumeAttributesClassName:
                                type: string
                              healthStatus:
                                properties:
                                  healthConditions:
                                    items:
                                      properties:
                                        message:
                                          type: string
                                        reason:
                                          type: string
                                        status:
                                          type: string
                                      required:
                                      - reason
                                      - status
                                      type: object
                                    type: array
                                  lastTransitionTime:
                                    format: date-time
                                    type: string
                                type: object
                              modifyVolumeStatus:
                                properties:
                                  status:
                                    type: string
                                  targetVolumeAttributesClassName:
                                    type: string
                                required:
                                - status
                                type: object
                              phase:
                                type: string
                            type: object
                        type: object
                      maxItems: 50
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - templates
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: field is immutable
                  rule: self == oldSelf
            type: object
            x-kubernetes-validations:
            - fieldPath: .startupPolicy.startupPolicyOrder
              message: InOrder cannot be combined with dependsOn
              rule: "!has(self.startupPolicy) || self.startupPolicy.startupPolicyOrder != 'InOrder' || !has(self.replicatedJobs) || self.replicatedJobs.all(job, !has(job.dependsOn))"
            - fieldPath: .scheduling
              message: >-
                one group for the whole set cannot be combined with InOrder or dependsOn; list
                groups in replicatedJobs
              rule: "!has(self.scheduling) || has(self.scheduling.replicatedJobs) && size(self.scheduling.replicatedJobs) > 0 || (!has(self.startupPolicy) || self.startupPolicy.startupPolicyOrder != 'InOrder') && (!has(self.replicatedJobs) || self.replicatedJobs.all(job, !has(job.dependsOn) || size(job.dependsOn) == 0))"
          status:
            description: >-
              What the set is doing, what it waits for, and why it failed. Written by the
              controller.
            properties:
              avoidedNodeFailures:
                description: >-
                  How many failures each of `avoidedNodes` had caused. Raising
                  `avoidNodeAfterFailures` above that releases the node.
                items:
                  description: How many failures a node has caused.
                  properties:
                    count:
                      description: The number of failures.
                      format: int32
                      type: integer
                    node:
                      description: The node's name.
                      type: string
                  required:
                  - node
                  - count
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              avoidedNodes:
                description: The nodes that new Jobs keep off, oldest first.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              completionTime:
                description: When the set completed or failed.
                format: date-time
                type: string
              conditions:
                description: "`Completed`, `Failed`, `Suspended`, `RestartingJobSet`, `StartupPolicyInProgress` and `StartupPolicyCompleted`, each listed from when it first holds. Once the set has finished, `Completed` or `Failed` is the last, and the only one that is true."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentInPlaceRestartAttempt:
                description: "For in-place restart: every pod has reached this attempt, so the workers may start."
                format: int32
                minimum: 0
                type: integer
              executionAttempts:
                description: >-
                  0 during the first run, and one more after each resume and each restart of the
                  whole set.
                format: int32
                minimum: 0
                type: integer
              exemptInPlaceRestartAttempts:
                description: "For in-place restart: the attempts that are not charged to `maxRestarts`, because a resume, a scale-up or a free restart of some Jobs caused them."
                properties:
                  count:
                    description: How many there have been.
                    format: int32
                    type: integer
                  latest:
                    description: The latest of them.
                    format: int32
                    type: integer
                required:
                - count
                - latest
                type: object
              failureSummary:
                description: >-
                  The indexes that have failed for good, grouped by replicated Job, reason and
                  exit code.
                properties:
                  groups:
                    description: The 20 largest groups, largest first.
                    items:
                      description: Indexes of one replicated Job that failed with the same reason and exit code.
                      properties:
                        count:
                          description: How many indexes failed in this way.
                          format: int32
                          type: integer
                        exitCode:
                          description: The container's exit code.
                          format: int32
                          type: integer
                        indexes:
                          description: Those indexes, as ranges. A list past 1 KiB ends in `...`.
                          type: string
                        reason:
                          description: >-
                            What happened to the pod, such as `OOMKilled`, or else the Job's reason for
                            failing. `Unknown` if no cause was recorded.
                          type: string
                        replicatedJob:
                          description: The name of the replicated Job.
                          type: string
                        terminationMessage:
                          description: The termination message of one of them, as one line of plain text.
                          type: string
                      required:
                      - replicatedJob
                      - reason
                      - count
                      - indexes
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  omittedGroups:
                    description: How many smaller groups are left out.
                    format: int32
                    type: integer
                  omittedIndexes:
                    description: How many failed indexes are in the groups that are left out.
                    format: int32
                    type: integer
                  state:
                    description: >-
                      Every group with all of its indexes, packed, if `groups` had to leave some out.
                      Do not edit it.
                    type: string
                type: object
              failures:
                description: "Recent failures, oldest first, with one record for a cause and all that followed from it: the latest of each replicated Job (at most 100), and the newest others that fit in a list of 10."
                items:
                  description: The cause of one or more failures, and what was done about it.
                  properties:
                    action:
                      description: >-
                        What was done. It is `FailJob` or `FailJobSet` if the rule asked for a restart
                        that a limit did not allow, and `ReplaceJob` for a Job that its suspension killed.
                      type: string
                    container:
                      description: The container that exited.
                      type: string
                    exitCode:
                      description: The container's exit code.
                      format: int32
                      type: integer
                    job:
                      description: The Job of the pod at fault, or else the one that failed first.
                      type: string
                    message:
                      description: >-
                        The Job's message, with its failed pod indexes and the number of Jobs that
                        failed after it, if any.
                      type: string
                    node:
                      description: The node that the pod was on.
                      type: string
                    pod:
                      description: The pod that caused the failure.
                      type: string
                    podReason:
                      description: >-
                        What happened to the pod, such as `NodeLost`, `PreemptionByScheduler`,
                        `OOMKilled` or a name from `failureReasons`.
                      type: string
                    reason:
                      description: The Job's reason for failing.
                      type: string
                    rule:
                      description: The rule that matched. Absent if none did.
                      type: string
                    terminationMessage:
                      description: The container's termination message, as one line of plain text.
                      type: string
                    time:
                      description: When the Job failed.
                      format: date-time
                      type: string
                  required:
                  - time
                  - job
                  - action
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              faultyNodes:
                description: >-
                  Under `nodeFailurePolicy`, up to 64 nodes that have a fault named in
                  `failureReasons`. New Jobs keep off them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              incidents:
                description: >-
                  The failures whose cause is not settled yet, because some of their pods have
                  not stopped.
                items:
                  description: A failure whose cause is not settled yet.
                  properties:
                    cause:
                      description: The likeliest cause so far.
                      properties:
                        action:
                          description: What the rules say about it.
                          enum:
                          - FailJobSet
                          - RestartJobSet
                          - RestartJobSetAndIgnoreMaxRestarts
                          - RestartJob
                          - RestartJobAndIgnoreMaxRestarts
                          - FailJob
                          - RestartReplicatedJob
                          - RestartReplicatedJobAndIgnoreMaxRestarts
                          type: string
                        kind:
                          description: >-
                            What happened to it. A cause of an earlier kind in this list replaces one of a
                            later kind.
                          enum:
                          - Node
                          - Disruption
                          - Deletion
                          - OutOfMemory
                          - Exit
                          type: string
                        record:
                          description: What `status.failures` gets if this cause stands.
                          properties:
                            action:
                              description: >-
                                What was done. It is `FailJob` or `FailJobSet` if the rule asked for a restart
                                that a limit did not allow, and `ReplaceJob` for a Job that its suspension killed.
                              type: string
                            container:
                              description: The container that exited.
                              type: string
                            exitCode:
                              description: The container's exit code.
                              format: int32
                              type: integer
                            job:
                              description: The Job of the pod at fault, or else the one that failed first.
                              type: string
                            message:
                              description: >-
                                The Job's message, with its failed pod indexes and the number of Jobs that
                                failed after it, if any.
                              type: string
                            node:
                              description: The node that the pod was on.
                              type: string
                            pod:
                              description: The pod that caused the failure.
                              type: string
                            podReason:
                              description: >-
                                What happened to the pod, such as `NodeLost`, `PreemptionByScheduler`,
                                `OOMKilled` or a name from `failureReasons`.
                              type: string
                            reason:
                              description: The Job's reason for failing.
                              type: string
                            rule:
                              description: The rule that matched. Absent if none did.
                              type: string
                            terminationMessage:
                              description: The container's termination message, as one line of plain text.
                              type: string
                            time:
                              description: When the Job failed.
                              format: date-time
                              type: string
                          required:
                          - time
                          - job
                          - action
                          type: object
                        since:
                          description: When that happened.
                          format: date-time
                          type: string
                      required:
                      - kind
                      - since
                      - action
                      - record
                      type: object
                    deadline:
                      description: When it is settled even if some pods have not stopped.
                      format: date-time
                      type: string
                    failedJobs:
                      description: How many Jobs in the scope are known to have failed.
                      format: int32
                      type: integer
                    first:
                      description: The failure that opened it.
                      properties:
                        attempt:
                          description: Its label `restart-attempt`.
                          format: int64
                          type: integer
                        job:
                          description: Its name.
                          type: string
                        jobAttempt:
                          description: Its label `job-restart-attempt`.
                          format: int64
                          type: integer
                        message:
                          description: Its message.
                          type: string
                        podTime:
                          description: When the first pod failed. A disruption that began later is no cause.
                          format: date-time
                          type: string
                        reason:
                          description: Its reason for failing.
                          type: string
                        replicatedJobRestarts:
                          description: >-
                            How often its replicated Job had been restarted before, if that is the scope of
                            the incident.
                          format: int64
                          type: integer
                        time:
                          description: When it failed.
                          format: date-time
                          type: string
                      required:
                      - job
                      - attempt
                      - jobAttempt
                      type: object
                    openedAt:
                      description: >-
                        When it was opened. A container that exits later was stopped, or has lost its
                        peers.
                      format: date-time
                      type: string
                    scope:
                      description: "Whose pods are looked at: those of the first Job, of its replicated Job, or of the whole set."
                      enum:
                      - Job
                      - ReplicatedJob
                      - JobSet
                      type: string
                    state:
                      description: "What has been done so far. `Restarting`: the restart has begun, and is not charged yet. `Failing`: the Job or the set fails, unless a later cause saves it. `ClearingUp`: no Job in the scope starts until the old pods have gone."
                      enum:
                      - Restarting
                      - Failing
                      - ClearingUp
                      type: string
                  required:
                  - state
                  - scope
                  - first
                  - openedAt
                  - deadline
                  - cause
                  - failedJobs
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              keptPods:
                description: The pods that `failedPodsHistoryLimit` keeps, oldest first.
                items:
                  description: A pod that `failedPodsHistoryLimit` keeps for its logs.
                  properties:
                    expired:
                      description: It is no longer wanted, and is about to be deleted.
                      type: boolean
                    name:
                      description: Its name.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                  required:
                  - name
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: What the set is waiting for, in one line.
                type: string
              nextRestartTime:
                description: When the earliest of the pending backoffs ends.
                format: date-time
                type: string
              nodeFailures:
                description: >-
                  Failures caused by nodes that are not avoided yet, for the 64 nodes that failed
                  last.
                items:
                  description: How many failures a node has caused.
                  properties:
                    count:
                      description: The number of failures.
                      format: int32
                      type: integer
                    node:
                      description: The node's name.
                      type: string
                  required:
                  - node
                  - count
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              phase:
                description: The state in one word. `Pending` lasts until a Job is ready or finished.
                enum:
                - Pending
                - Running
                - Restarting
                - Suspended
                - Completed
                - Failed
                type: string
              previousInPlaceRestartAttempt:
                description: "For in-place restart: agents at this attempt or an earlier one must restart."
                format: int32
                minimum: 0
                type: integer
              replicatedJobsStatus:
                description: Counts and records for each replicated Job.
                items:
                  description: The Jobs of one replicated Job, in the current attempt.
                  properties:
                    active:
                      description: Unfinished Jobs with at least one pending or running pod.
                      format: int32
                      type: integer
                    completedIndexes:
                      description: >-
                        The indexes that have completed, as ranges such as `0,2-5,7,8`. A list past 16
                        KiB ends in `...`.
                      type: string
                    failed:
                      description: Jobs that have failed and will not be replaced, even if they were deleted since.
                      format: int32
                      type: integer
                    failedIndexes:
                      description: The indexes that have failed for good, written like `completedIndexes`.
                      type: string
                    indexState:
                      description: >-
                        Budgets and backoffs by index, packed. `kubectl jobset status` reads it; do not
                        edit it.
                      type: string
                    jobRestarts:
                      description: >-
                        By index, how often each Job has restarted alone. Kept for replicated Jobs of
                        up to 1,024 Jobs.
                      items:
                        format: int32
                        type: integer
                      maxItems: 1024
                      type: array
                      x-kubernetes-list-type: atomic
                    jobRestartsCountTowardsMax:
                      description: By index, how many of those restarts were charged to `maxRestarts`.
                      items:
                        format: int32
                        type: integer
                      maxItems: 1024
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: The replicated Job's name.
                      type: string
                    ready:
                      description: >-
                        Unfinished Jobs whose pods are all ready or done. Where the pod template has
                        the label `kueue.x-k8s.io/podset`, also the indexes that are held back or have
                        failed for good.
                      format: int32
                      type: integer
                    restarts:
                      description: >-
                        How often this replicated Job has restarted as a whole, without the rest of the
                        set.
                      format: int32
                      type: integer
                    restartsCountTowardsMax:
                      description: How many of the replicated Job's restarts were charged to `maxRestarts`.
                      format: int32
                      type: integer
                    succeeded:
                      description: Jobs that have completed, even if they were deleted since.
                      format: int32
                      type: integer
                    suspended:
                      description: Unfinished Jobs that are suspended.
                      format: int32
                      type: integer
                  required:
                  - name
                  - ready
                  - succeeded
                  - failed
                  - active
                  - suspended
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              restartRequests:
                description: >-
                  The last 16 values of the annotation `jobset-rs/restart` that were acted on,
                  oldest first. A value of more than 64 bytes is kept as its SHA-1.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              restartStreak:
                description: The current row of restarts of the whole set, which decides the next backoff.
                properties:
                  count:
                    description: How many there have been.
                    format: int32
                    type: integer
                  notBefore:
                    description: When the wait of the latest one ends or ended.
                    format: date-time
                    type: string
                required:
                - count
                - notBefore
                type: object
              restarts:
                description: How often the whole set has restarted.
                format: int32
                type: integer
              restartsCountTowardsMax:
                description: How many restarts of the whole set were charged to `maxRestarts`.
                format: int32
                type: integer
              restartsRemaining:
                description: What is left of `maxRestarts`. Absent without a failure policy.
                format: int32
                type: integer
              startTime:
                description: >-
                  When the set last started, resumed or restarted as a whole. Absent while it is
                  suspended.
                format: date-time
                type: string
              startupDeadlineSince:
                description: >-
                  When `startupDeadlineSeconds` was first seen. No Job's startup clock begins
                  before it.
                format: date-time
                type: string
              supervisor:
                description: The restarts of processes under `spec.supervisor`.
                properties:
                  parts:
                    description: The restarts of parts of the set.
                    items:
                      description: >-
                        How often the processes of a replicated Job, or of each of some of its Jobs,
                        have restarted by themselves.
                      properties:
                        indexes:
                          description: >-
                            The Jobs, as ranges of indexes. Absent for restarts of the replicated Job as a
                            whole.
                          type: string
                        replicatedJob:
                          description: The replicated Job.
                          type: string
                        restarts:
                          description: >-
                            The count. It is one less for each time that a Job was replaced within a wider
                            restart of processes, so that such a restart counts once.
                          format: int64
                          type: integer
                      required:
                      - replicatedJob
                      - restarts
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  restarting:
                    description: The restarts whose processes have not started again yet.
                    items:
                      description: A restart of processes that is under way.
                      properties:
                        awaitedJobs:
                          description: >-
                            The Jobs that lost a pod and are being replaced. The processes start once their
                            pods are there.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        index:
                          description: The index of the Job that restarts. Absent if more do.
                          format: int32
                          type: integer
                        replicatedJob:
                          description: The replicated Job that restarts. Absent if the whole set does.
                          type: string
                        since:
                          description: When it began.
                          format: date-time
                          type: string
                      required:
                      - since
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  restarts:
                    description: How often all of the set's processes have restarted.
                    format: int64
                    type: integer
                type: object
              sweeps:
                description: >-
                  For each item of `spec.sweeps`, the retries that are done and the indexes that
                  are cancelled.
                items:
                  description: What the controller has made of one sweep.
                  properties:
                    cancelled:
                      description: How many indexes were cancelled before they finished.
                      format: int32
                      type: integer
                    cancelledIndexes:
                      description: Those indexes, as ranges. A list past 4 KiB ends in `...`.
                      type: string
                    replicatedJob:
                      description: The name of the replicated Job.
                      type: string
                    retriesDone:
                      description: How many items of `retries` have been acted on.
                      format: int32
                      type: integer
                    runningIndexes:
                      description: >-
                        The indexes whose parameters cannot be edited, because their Job is neither
                        suspended nor finished. Written like `cancelledIndexes`, and only for a sweep that
                        has parameters.
                      type: string
                  required:
                  - replicatedJob
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              terminalState:
                description: "`Completed` or `Failed`, once the set has finished."
                type: string
              timeSpent:
                description: How long the set has been queued, starting, running and recovering.
                properties:
                  queuedSeconds:
                    default: 0
                    description: Time spent suspended.
                    format: int64
                    type: integer
                  recoveringSeconds:
                    default: 0
                    description: Time from a fault until the set ran again.
                    format: int64
                    type: integer
                  runningSeconds:
                    default: 0
                    description: Time spent running.
                    format: int64
                    type: integer
                  since:
                    description: When the present state began.
                    format: date-time
                    type: string
                  startingSeconds:
                    default: 0
                    description: Time from a start or a resume until the set ran.
                    format: int64
                    type: integer
                  state:
                    description: The present state. Absent once the set has finished.
                    enum:
                    - Queued
                    - Starting
                    - Running
                    - Recovering
                    type: string
                type: object
              totalRestarts:
                description: "Restarts of every kind: of the set, of replicated Jobs and of single Jobs, charged or free."
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
