//! `cargo xtask assemble`: checks the kernels as far as that can be done without a GPU.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuprum_archive::Archive;
use rayon::prelude::*;

use crate::ptxas::{self, Usage};
use crate::tuned::{self, Rule};
use crate::{ptx, root};

pub struct Options {
    pub filter: String,
    pub stats: bool,
    pub keep: Option<PathBuf>,
    pub arch: Option<String>,
    pub archive: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    ptxas::ensure_installed()?;
    let (files, rules) = match &options.archive {
        Some(file) => {
            let bytes =
                fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            (vec![bytes], Vec::new())
        }
        None => (ptx::current()?.into_values().collect(), tuned::load(&root())?),
    };
    let archives =
        files.iter().map(|bytes| Archive::parse(bytes)).collect::<Result<Vec<_>, _>>()?;
    let mut kernels: Vec<_> = archives
        .iter()
        .flat_map(|archive| {
            archive.entries().map(move |(package, entry)| (archive, package, entry))
        })
        .collect();
    for rule in &rules {
        let applies = kernels.iter().any(|(.., entry)| rule.applies_to(entry));
        ensure!(
            applies,
            "{} lists `{}`, but no kernel's name starts with that",
            tuned::TABLE,
            rule.prefix
        );
    }
    kernels.retain(|(.., entry)| entry.contains(&options.filter));
    ensure!(!kernels.is_empty(), "no kernel's name contains `{}`", options.filter);

    let scratch = tempfile::tempdir()?;
    let dir = options.keep.as_deref().unwrap_or(scratch.path());
    let results: Vec<_> = kernels
        .par_iter()
        .map(|&(archive, package, entry)| {
            let ptx = archive.kernel(package, entry)?.context("it is not in the archive")?.ptx;
            assemble(entry, &ptx, &dir.join(package), &rules, options)
        })
        .collect();

    if options.stats {
        println!("registers  stack  spills  kernel");
    }
    for ((.., entry), result) in kernels.iter().zip(&results) {
        match result {
            Ok(Usage { registers, stack, spills, remarks }) => {
                if options.stats {
                    println!("{registers:9}  {stack:5}  {spills:6}  {entry}");
                }
                remarks.iter().for_each(|remark| eprintln!("warning: {entry}: {remark}"));
            }
            Err(error) => eprintln!("error: {entry}: {error:#}"),
        }
    }
    let failed = results.iter().filter(|result| result.is_err()).count();
    ensure!(failed == 0, "{failed} of {} kernels failed", kernels.len());
    println!("assembled {} kernels", kernels.len());
    Ok(())
}

fn assemble(
    entry: &str,
    ptx: &str,
    dir: &Path,
    rules: &[Rule],
    options: &Options,
) -> Result<Usage> {
    let [source, cubin, listing] =
        ["ptx", "cubin", "sass"].map(|extension| dir.join(format!("{entry}.{extension}")));
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    fs::write(&source, ptx)?;
    let usage = ptxas::assemble(
        &source,
        options.arch.as_deref().unwrap_or_else(|| ptxas::oldest_arch(ptx)),
        &cubin,
    )?;

    let rules: Vec<_> = rules.iter().filter(|rule| rule.applies_to(entry)).collect();
    if options.keep.is_some() || !rules.is_empty() {
        let sass = ptxas::disassemble(&cubin)?;
        fs::write(listing, &sass)?;
        rules.iter().try_for_each(|rule| rule.check(&sass, usage.spills))?;
    }
    fs::remove_file(cubin)?;
    Ok(usage)
}
