//! Sessions of the simulated host for one adapter on one target.

use super::options::Options;
use crate::adapter::config::{Adapter, Loaded, Loader};
use crate::adapter::error::TestError;
use crate::adapter::host::{Answer, Confinement, Prediction, SimulatedHost};
use crate::adapter::spec::{Spec, Step};
use crate::system::sandbox::Walls;
use crate::table::{Contract, Effect, Tables};

pub(super) struct Simulation<'a> {
    tables: &'a Tables,
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    pub loaded: &'a Loaded,
    confinement: Confinement,
}

impl<'a> Simulation<'a> {
    pub fn new(
        spec: &Spec,
        tables: &'a Tables,
        contract: &'a Contract<'a>,
        adapter: &'a Adapter,
        loaded: &'a Loaded,
        options: &Options<'_>,
    ) -> Self {
        let confinement = match () {
            // The prediction must leave nothing behind for the real host to find, and meets the same walls.
            () if options.real_host.is_some() => Confinement::Copy(Walls::WritesAndNetwork),
            () if spec.in_place && options.live.is_none() => Confinement::InPlace,
            () if adapter.is_whole => Confinement::Copy(Walls::Writes),
            () => Confinement::Copy(Walls::None),
        };
        Self { tables, contract, adapter, loaded, confinement }
    }

    /// A host in a fresh copy.
    pub fn host(&self, step: &'a Step) -> Result<SimulatedHost<'a>, TestError> {
        SimulatedHost::new(self.contract, self.adapter, self.loaded, step, self.confinement)
    }

    pub fn predict(&self, step: &Step) -> Result<Answer, TestError> {
        let take = |contract: &Contract<'_>, loaded: &Loaded| {
            let host = SimulatedHost::new(contract, self.adapter, loaded, step, self.confinement)?;
            let firings = host.firings(&host.trigger)?;
            host.take(&firings)
        };
        let [one, other] = match <[Contract<'_>; 2]>::try_from(self.contract.ways_to_run_hooks()) {
            Ok(ways) => ways,
            Err(_) => return take(self.contract, self.loaded),
        };
        let [one, mut other] = [one, other].map(|way| take(&way, &Loader::load(self.tables, &way, self.adapter)?));
        if let (effect, Ok(other)) = (one?.prediction.effect, &mut other)
            && effect != other.prediction.effect
        {
            let why = format!("this build {}, and those run this hook differently", self.contract.standing());
            other.prediction = Prediction::without_claim(Effect::Unknown, why);
        }
        other
    }
}
