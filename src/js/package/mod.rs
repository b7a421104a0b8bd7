//! The JavaScript package's exports.

mod check;
mod convert;
mod kernel;
mod log;
mod report;
mod run;
mod tune;
