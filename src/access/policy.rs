//! What each call needs. A call that is not listed here is never routed.

use crate::store::Scope;

pub struct Method {
    /// As in the request's path, after `/eigenface.v1.`.
    pub path: &'static str,
    pub need: Need,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
pub enum Need {
    /// On the collection that the request names.
    Scope(Scope),
    /// On every collection.
    Everywhere(Scope),
    SignInCode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Made thousands of times a second, and so logged only when it fails.
    Frequent,
    Brief,
    /// May wait on training.
    Long,
    /// Commits, and may wait on training. It goes on if the caller hangs up, so that the audit log has it.
    Write,
    /// The caller sends a stream.
    Upload,
}

impl Method {
    pub fn find(path: &str) -> Option<&'static Self> {
        let path = path.strip_prefix("/eigenface.v1.")?;
        METHODS.iter().find(|method| method.path == path)
    }

    pub fn name(&self) -> &'static str {
        self.path.split_once('/').map_or(self.path, |(_, name)| name)
    }
}

const IDENTIFY: Need = Need::Scope(Scope::Identify);
const ENROLL: Need = Need::Scope(Scope::Enroll);
const ADMIN: Need = Need::Scope(Scope::Admin);
const OPERATOR: Need = Need::Everywhere(Scope::Admin);

const fn method(path: &'static str, need: Need, pace: Pace) -> Method {
    Method { path, need, pace }
}

pub const METHODS: &[Method] = &[
    method("Recognition/Identify", IDENTIFY, Pace::Frequent),
    method("Recognition/Verify", IDENTIFY, Pace::Frequent),
    method("Recognition/Project", IDENTIFY, Pace::Frequent),
    method("Recognition/Reconstruct", ENROLL, Pace::Frequent),
    method("Recognition/IdentifyStream", IDENTIFY, Pace::Upload),
    method("Recognition/WatchMatches", IDENTIFY, Pace::Brief),
    method("Recognition/ListSightings", IDENTIFY, Pace::Brief),
    method("Gallery/Enroll", ENROLL, Pace::Long),
    method("Gallery/CreateCollection", ENROLL, Pace::Write),
    method("Gallery/GetCollection", ENROLL, Pace::Brief),
    method("Gallery/ListCollections", ENROLL, Pace::Brief),
    method("Gallery/UpdateCollection", ADMIN, Pace::Write),
    method("Gallery/DeleteCollection", ADMIN, Pace::Write),
    method("Gallery/GetPerson", ENROLL, Pace::Brief),
    method("Gallery/ListPeople", ENROLL, Pace::Brief),
    method("Gallery/UpdatePerson", ENROLL, Pace::Write),
    method("Gallery/RenamePerson", ENROLL, Pace::Write),
    method("Gallery/DeletePerson", ENROLL, Pace::Write),
    method("Gallery/ExportPerson", ADMIN, Pace::Brief),
    method("Gallery/GetFace", ENROLL, Pace::Frequent),
    method("Gallery/ListFaces", ENROLL, Pace::Brief),
    method("Gallery/MoveFace", ENROLL, Pace::Write),
    method("Gallery/DeleteFace", ENROLL, Pace::Write),
    method("Models/Train", ADMIN, Pace::Long),
    method("Models/GetModel", ENROLL, Pace::Brief),
    method("Models/ListModels", ENROLL, Pace::Brief),
    method("Models/GetModelImages", ENROLL, Pace::Brief),
    method("Models/Rollback", ADMIN, Pace::Write),
    method("Models/ImportModel", ADMIN, Pace::Upload),
    method("Models/ExportModel", ADMIN, Pace::Long),
    method("Admin/CreateToken", OPERATOR, Pace::Write),
    method("Admin/ListTokens", OPERATOR, Pace::Brief),
    method("Admin/RevokeToken", OPERATOR, Pace::Write),
    method("Admin/CreateSignIn", OPERATOR, Pace::Write),
    method("Admin/SignIn", Need::SignInCode, Pace::Write),
    method("Admin/SignOut", OPERATOR, Pace::Write),
    method("Admin/ListAudit", OPERATOR, Pace::Brief),
    method("Admin/Backup", OPERATOR, Pace::Long),
];
