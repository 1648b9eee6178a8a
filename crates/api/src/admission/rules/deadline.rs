//! The feature gate of `activeDeadlineSeconds`.

use super::subject::Subject;
use crate::PolicyAnnotation;
use crate::admission::ViolationKind::Invalid;
use crate::admission::{FieldPath, Findings};

pub(super) fn check(subject: &Subject, stand_in: &PolicyAnnotation, findings: &mut Findings) {
    if subject.features.active_deadline {
        return;
    }
    for (path, seconds) in [
        (FieldPath::spec(), subject.set.spec.active_deadline_seconds),
        (FieldPath::policy_annotation(), stand_in.active_deadline_seconds),
    ] {
        // The value is in the message, so that changing it is a new fault and keeping it is not.
        if let Some(seconds) = seconds {
            let message = format!(
                "cannot be set to {seconds} while the feature gate JobSetActiveDeadlineSeconds is off"
            );
            findings.deny(path.field("activeDeadlineSeconds"), Invalid, message);
        }
    }
}
