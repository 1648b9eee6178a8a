//! Requests, with the checks that a real server makes of them.

use std::sync::Arc;

use jobset_api::JobSet;
use jobset_planner::{Reply, Request, Verb};
use serde_json::Value;

use crate::http::Target;
use crate::object::{read, take};
use crate::selector::Selector;
use crate::{HttpRequest, Object, Propagation, Server, Status, jobs, patch};

impl Server {
    /// Serves a request that was planned for `set`, and reads the answer as the controller does.
    pub fn answer(&mut self, request: &Request, set: &JobSet) -> Reply {
        match self.serve(request.call(set)) {
            Ok(body) => request.decode(body.as_bytes()),
            Err(status) => status.to_reply(),
        }
    }

    /// Serves a request, and returns the body of the answer.
    pub fn serve(&mut self, request: impl Into<HttpRequest>) -> Result<String, Status> {
        let HttpRequest { verb, path, label_selector, field_selector, body } = request.into();
        let target = Target::parse(&path).ok_or_else(|| {
            Status::new(404, "NotFound", "the server could not find the requested resource")
        })?;
        let not_allowed = || {
            Status::new(
                405,
                "MethodNotAllowed",
                "the server does not allow this method on the requested resource",
            )
        };
        let Some(name) = &target.name else {
            let selected = || self.select(&target, label_selector.as_deref(), field_selector.as_deref());
            return match verb {
                Verb::Get => Ok(self.to_list(&selected()?)),
                Verb::Delete => {
                    let objects = selected()?;
                    for object in &objects {
                        self.serve_delete(&target, object, body.clone())?;
                    }
                    Ok(self.to_list(&objects))
                }
                Verb::Post => Ok(self.create(&target, body)?.to_json()),
                Verb::Put | Verb::MergePatch | Verb::StrategicPatch => Err(not_allowed()),
            };
        };
        let old = self.find(&target, name).ok_or_else(|| Status::not_found(target.resource, name))?.clone();
        let object = match verb {
            Verb::Get => old,
            Verb::Delete => self.serve_delete(&target, &old, body)?,
            Verb::Put => self.replace(&target, &old, body)?,
            Verb::MergePatch => self.serve_patch(&target, &old, body, json_patch::merge)?,
            Verb::StrategicPatch if target.is_custom() => {
                let message = "the body of the request was in an unknown format";
                return Err(Status::new(415, "UnsupportedMediaType", message));
            }
            Verb::StrategicPatch => self.serve_patch(&target, &old, body, patch::strategic)?,
            Verb::Post => return Err(not_allowed()),
        };
        Ok(object.to_json())
    }

    fn find(&self, target: &Target<'_>, name: &str) -> Option<&Arc<Object>> {
        self.table(target.api_version, target.resource)?.get(target.namespace.unwrap_or_default(), name)
    }

    fn select(
        &self,
        target: &Target<'_>,
        labels: Option<&str>,
        fields: Option<&str>,
    ) -> Result<Vec<Arc<Object>>, Status> {
        let (labels, fields) = (Selector::parse(labels)?, Selector::parse(fields)?);
        let Some(table) = self.table(target.api_version, target.resource) else { return Ok(Vec::new()) };
        let mut selected = Vec::new();
        for (namespace, objects) in &table.objects {
            if target.namespace.is_none_or(|wanted| *wanted == **namespace) {
                let matches =
                    |object: &&Arc<Object>| labels.matches_labels(object) && fields.matches_fields(object);
                selected.extend(objects.values().filter(matches).cloned());
            }
        }
        Ok(selected)
    }

    fn to_list(&self, objects: &[Arc<Object>]) -> String {
        let items: Vec<_> = objects.iter().map(|object| object.to_json()).collect();
        format!(r#"{{"metadata":{{"resourceVersion":"{}"}},"items":[{}]}}"#, self.version(), items.join(","))
    }

    fn create(&mut self, target: &Target<'_>, mut body: Value) -> Result<Arc<Object>, Status> {
        let uid = self.new_uid();
        if target.resource == "jobs" {
            jobs::generate_selector(&mut body, &uid);
        }
        take(&mut body, "status");
        let mut object = Object::from_value(body)?;
        if object.kind.is_empty() || *object.api_version != *target.api_version {
            return Err(Status::bad_request(format!(
                "the body must name its kind, of {}",
                target.api_version
            )));
        }
        if object.name.is_empty() {
            return Err(Status::invalid(&object.kind, "", "metadata.name", "name is required"));
        }
        let namespace = target.namespace.unwrap_or_default();
        if !object.namespace.is_empty() && *object.namespace != *namespace {
            return Err(Status::bad_request(
                "the namespace of the object does not match that of the request",
            ));
        }
        let (resource, name) = (target.resource, &object.name);
        // Quota is an admission plugin, so it has its say before the name is looked at.
        if let Some(limit) = self.quotas.get(&*object.kind)
            && self.list(&object.kind).filter(|other| *other.namespace == *namespace).count() >= *limit
        {
            let message = format!(
                "{resource} {name:?} is forbidden: exceeded quota: limited: count/{resource}={limit}"
            );
            return Err(Status::new(403, "Forbidden", message));
        }
        if self.find(target, name).is_some() {
            return Err(Status::new(409, "AlreadyExists", format!("{resource} {name:?} already exists")));
        }
        (object.namespace, object.uid) = (namespace.into(), uid);
        (object.created, object.deletion, object.generation) = (None, None, 1);
        Ok(self.insert(object))
    }

    fn replace(
        &mut self,
        target: &Target<'_>,
        old: &Arc<Object>,
        mut body: Value,
    ) -> Result<Arc<Object>, Status> {
        let metadata = &body["metadata"];
        if target.is_custom() && metadata["resourceVersion"].is_null() {
            let why = "must be specified for an update";
            return Err(Status::invalid(&old.kind, &old.name, "metadata.resourceVersion", why));
        }
        check_preconditions(target, old, metadata)?;
        let mut new = Object::clone(old);
        if target.status {
            new.status.replace(take(&mut body, "status"));
        } else {
            new.update_from(Object::from_value(body)?);
        }
        self.validate_and_update(old, new)
    }

    fn serve_patch(
        &mut self,
        target: &Target<'_>,
        old: &Arc<Object>,
        body: Value,
        merge: fn(&mut Value, &Value),
    ) -> Result<Arc<Object>, Status> {
        let metadata = &body["metadata"];
        check_version(target, old, metadata)?;
        // In a patch a UID is no precondition, but an edit of a field that cannot change.
        if metadata["uid"].as_str().is_some_and(|uid| *uid != *old.uid) {
            return Err(Status::invalid(&old.kind, &old.name, "metadata.uid", "field is immutable"));
        }
        let patched = patch::apply(old, body, merge)?;
        let new = if target.status {
            Object { status: patched.status, ..Object::clone(old) }
        } else {
            Object { status: old.status.clone(), ..patched }
        };
        self.validate_and_update(old, new)
    }

    fn validate_and_update(&mut self, old: &Arc<Object>, new: Object) -> Result<Arc<Object>, Status> {
        if old.deletion.is_some() && new.finalizers.iter().any(|name| !old.has_finalizer(name)) {
            let why = "no new finalizers can be added if the object is being deleted";
            return Err(Status::invalid(&old.kind, &old.name, "metadata.finalizers", why));
        }
        if new.owners.iter().filter(|owner| owner.controller).count() > 1 {
            let why = "Only one reference can have Controller set to true";
            return Err(Status::invalid(&old.kind, &old.name, "metadata.ownerReferences", why));
        }
        if *old.kind == *"Job" {
            jobs::validate_update(old, &new)?;
        }
        Ok(self.update(old, new))
    }

    fn serve_delete(
        &mut self,
        target: &Target<'_>,
        old: &Object,
        mut options: Value,
    ) -> Result<Arc<Object>, Status> {
        check_preconditions(target, old, &options["preconditions"])?;
        let propagation: Option<Propagation> = read(&mut options, "propagationPolicy")?;
        let grace = read(&mut options, "gracePeriodSeconds")?;
        self.delete(old, propagation.unwrap_or_else(|| Propagation::default_for(old)), grace)
            .ok_or_else(|| Status::not_found(target.resource, &old.name))
    }
}

fn check_preconditions(target: &Target<'_>, old: &Object, wanted: &Value) -> Result<(), Status> {
    if let Some(uid) = wanted["uid"].as_str().filter(|uid| **uid != *old.uid) {
        let why = format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {}", old.uid);
        return Err(Status::conflict(target.resource, &old.name, &why));
    }
    check_version(target, old, wanted)
}

fn check_version(target: &Target<'_>, old: &Object, wanted: &Value) -> Result<(), Status> {
    if wanted["resourceVersion"].as_str().is_some_and(|text| text.parse() != Ok(old.version)) {
        let why =
            "the object has been modified; please apply your changes to the latest version and try again";
        return Err(Status::conflict(target.resource, &old.name, why));
    }
    Ok(())
}
