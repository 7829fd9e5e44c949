//! The suite that every engine passes. `contract!(DATABASE)` makes a test of each case.

#[path = "contract_model.rs"]
pub(crate) mod model;
#[path = "contract_races.rs"]
pub(crate) mod races;
#[path = "contract_rows.rs"]
pub(crate) mod rows;

use std::sync::Arc;

use yapi_engine::Engine;

/// Empty at first.
pub(crate) trait Database {
    /// Each call gives another replica on the same data.
    fn open(&self) -> Arc<dyn Engine>;
}

/// Takes attributes for every test, and then an expression that gives a new `Box<dyn Database>`.
macro_rules! contract {
    (@attributes [$($all:tt)*] #[$attribute:meta] $($rest:tt)+) => {
        $crate::contract::contract!(@attributes [$($all)* #[$attribute]] $($rest)+);
    };
    (@attributes $all:tt $database:expr) => {
        $crate::contract::contract!(@cases $all $database;
            rows::a_new_database_is_empty
            rows::a_commit_is_there_after_reopening
            rows::a_dropped_transaction_changes_nothing
            rows::keys_are_bytes_and_values_may_be_empty
            rows::one_key_may_change_often_in_a_batch
            rows::pages_stop_at_their_limits
            rows::nothing_is_cut_off_at_a_thousand_rows
            rows::large_values_come_back_whole
            rows::leases_are_granted_renewed_and_revoked
            rows::previous_objects_outlive_their_own_events
            rows::loaded_objects_have_no_events
            rows::clearing_makes_it_new
            races::a_view_is_unchanged_by_later_commits
            races::a_second_writer_waits_or_one_conflicts
            races::racing_writers_lose_nothing_and_readers_see_whole_batches
            model::random_histories_agree_with_the_model
        );
    };
    (@cases $all:tt $database:expr; $($module:ident::$case:ident)+) => {
        $($crate::contract::contract!(@case $all $database; $module::$case);)+
    };
    (@case [$($all:tt)*] $database:expr; $module:ident::$case:ident) => {
        #[test]
        $($all)*
        fn $case() {
            let database: Box<dyn $crate::contract::Database> = $database;
            $crate::contract::$module::$case(&*database);
        }
    };
    ($($input:tt)+) => {
        $crate::contract::contract!(@attributes [] $($input)+);
    };
}
pub(crate) use contract;
