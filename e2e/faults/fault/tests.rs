//! The faults that tests already prove. They are run by name, and one that is missing fails the run.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use yanetes_e2e::command::finish;

use super::Trial;

/// The workspace's test programs, joined as in `PATH`.
const PROGRAMS: &str = "YANETES_TEST_PROGRAMS";

pub(super) const ROUTES: &[&str] = &[
    "scenario::api::every_route_gives_exactly_what_rbac_does",
    "scenario::a_while::meter::every_question_needs_the_right_to_list_pods",
];

pub(super) const METER: &[&str] = &[
    "kills::killing_the_writer_changes_no_total",
    "kills::killing_clickhouse_changes_no_total",
    "backfill::killing_the_program_in_mid_write_changes_no_total",
    "collector::a_source_that_is_down_shows_a_gap_and_is_filled_in_when_it_returns",
];

pub(super) const INPUT: &[&str] = &[
    "scenario::api::bad_input_to_the_api_is_refused_with_its_cause",
    "scenario::bad_input::a_malformed_review_gets_a_clear_error",
    "scenario::bad_input::a_malformed_policy_or_approval_is_refused_and_changes_nothing",
    "scenario::bad_input::a_costly_expression_is_cut_short",
    "scenario::bad_input::one_bad_manifest_keeps_all_from_being_applied",
    "scenario::helm::a_release_secret_is_opened_and_checked",
    "manifest::tests::huge_deep_and_self_multiplying_input_is_refused",
    "app::tests::a_damaged_file_is_read_or_pointed_at",
    "cel::tests::length_depth_loops_and_input_are_limited",
    "cel::tests::work_within_those_limits_still_runs_out_of_budget",
    "reading::a_refusal_names_its_cause",
    "reading::the_size_limit_is_exact",
    "tracker::helm::tests::a_release_that_inflates_to_gigabytes_is_refused",
];

pub(super) fn run(trial: &mut Trial<'_>, names: &[&str]) -> Result<()> {
    let programs =
        std::env::var_os(PROGRAMS).with_context(|| format!("{PROGRAMS} is not set. Run `cargo xtask faults`"))?;
    let mut printed = String::new();
    for program in std::env::split_paths(&programs) {
        let mut command = Command::new(&program);
        command.args(["--exact", "--color=never"]).args(names);
        printed += &finish(&program.display().to_string(), command, "").ok();
    }
    for name in names {
        ensure!(printed.contains(&format!("test {name} ... ok")), "no test program has {name}");
    }
    trial.notes.push(format!("{} tests passed", names.len()));
    Ok(())
}
