//! The benchmark's charts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::matmul_problem::Problem;
use super::report::{Record, Report};
use crate::matmul_reference::Format;
use crate::output;

const FONT: &str = "sans-serif";
const OURS: RGBColor = RGBColor(0xc8, 0x64, 0x1e);
const THEIRS: RGBColor = RGBColor(0x4a, 0x6f, 0x8f);
const GRID: RGBColor = RGBColor(0xe6, 0xe6, 0xe6);

/// The height of a chart's title and legend.
const HEADER: u32 = 76;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// What we and the baseline reached at one size.
struct Point {
    size: usize,
    values: [f64; 2],
}

pub fn prepare(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Draws each chart that `report` has rows for.
pub fn draw(report: &Report, folder: &Path) -> Result<()> {
    let charts = [
        ("matmul.svg", matmul(report)?),
        ("bandwidth.svg", bandwidth(report)?),
        ("zero-copy.svg", zero_copy(report)?),
        ("graphs.svg", graphs(report)?),
        ("programs.svg", programs(report)?),
    ];
    ensure!(
        charts.iter().any(|(_, svg)| svg.is_some()),
        "none of these rows belongs to a chart; run `cuprum bench --plot DIR` with no filter"
    );
    prepare(folder)?;
    for (name, svg) in charts {
        let path = folder.join(name);
        match svg {
            Some(svg) => output::write_file(&path, &svg)?,
            None => {
                output::remark(format!("{} is not drawn: no row belongs to it", path.display()))
            }
        }
    }
    Ok(())
}

/// Our time and the baseline's, where the row has both.
fn times(row: &Record) -> Option<[f64; 2]> {
    Some([row.seconds?, row.baseline_seconds?]).filter(|times| times.iter().all(|&time| time > 0.0))
}

fn rates(row: &Record) -> Option<[f64; 2]> {
    let [ours, theirs] = times(row)?;
    Some([row.rate(ours)?.0, row.rate(theirs)?.0]).filter(|rates| rates[0] > 0.0)
}

/// The points that `point` finds in the rows, by size.
fn series(report: &Report, point: impl Fn(&Record) -> Option<Point>) -> Vec<Point> {
    let mut points: Vec<_> =
        report.rows.iter().filter_map(point).filter(|it| it.size > 0).collect();
    points.sort_by_key(|point| point.size);
    points
}

fn matmul(report: &Report) -> Result<Option<String>> {
    let panel = |&format: &Format| {
        let points = series(report, |row| {
            let name = row.name.trim_start_matches("chart/").strip_prefix("matmul/")?;
            let problem = Problem::parse(name).filter(|it| *it == Problem::square(format, it.n))?;
            Some(Point { size: problem.n, values: rates(row)? })
        });
        (!points.is_empty()).then_some((format, points))
    };
    let panels: Vec<_> = Format::value_variants().iter().filter_map(panel).collect();
    if panels.is_empty() {
        return Ok(None);
    }
    let rows = panels.len().div_ceil(3);
    let title = "Square matrix products (higher is better)";
    page(report, title, ["Cuprum", "cuBLAS"], 300 * rows as u32, |area| {
        let areas = area.split_evenly((rows, panels.len().min(3)));
        panels.iter().zip(areas).try_for_each(|((format, points), area)| {
            let area = area.titled(&format.to_string(), (FONT, 18))?;
            lines(&area, points, ["side of the matrices", "TFLOP/s"], false)
        })
    })
}

fn zero_copy(report: &Report) -> Result<Option<String>> {
    let title = "Adding f32 vectors from host memory (lower is better)";
    time_by_size(report, "chart/zero-copy/", title, ["zero-copy", "explicit copies"])
}

fn graphs(report: &Report) -> Result<Option<String>> {
    let title = "Three dependent kernels (lower is better)";
    time_by_size(report, "chart/graph/", title, ["graph replay", "individual launches"])
}

fn time_by_size(
    report: &Report,
    prefix: &str,
    title: &str,
    names: [&str; 2],
) -> Result<Option<String>> {
    let points = series(report, |row| {
        let size = row.name.strip_prefix(prefix)?.parse().ok()?;
        Some(Point { size, values: times(row)?.map(|seconds| seconds * 1e6) })
    });
    if points.is_empty() {
        return Ok(None);
    }
    page(report, title, names, 420, |area| lines(area, &points, ["elements", "µs"], true))
}

/// Our value as a bar, the baseline's as a mark across it, and a note at the right.
struct Bar<'a> {
    name: &'a str,
    values: [f64; 2],
    note: String,
}

fn bandwidth(report: &Report) -> Result<Option<String>> {
    let rows = report.rows.iter().filter(|row| row.baseline == "copy");
    let rows = rows.filter_map(|row| {
        let [ours, copy] = rates(row)?;
        let note = format!("{:.0}%", 100.0 * ours / copy);
        Some(Bar { name: &row.name, values: [ours, copy], note })
    });
    let (title, names) = ("Memory bandwidth (higher is better)", ["Cuprum", "the driver's copy"]);
    bars(report, title, names, "GB/s, read plus written", rows.collect())
}

fn programs(report: &Report) -> Result<Option<String>> {
    let rows = report.rows.iter().filter_map(|row| {
        let (name, speedup) = (row.name.strip_prefix("program/")?, row.speedup_over_peer()?);
        let note = format!("{speedup:.2}x {}", row.peer.as_ref()?);
        Some(Bar { name, values: [speedup, 1.0], note })
    });
    let (title, names) = ("Whole programs (higher is better)", ["Cuprum", "the fastest peer"]);
    bars(report, title, names, "the fastest peer's time over Cuprum's", rows.collect())
}

fn bars(
    report: &Report,
    title: &str,
    names: [&str; 2],
    x_name: &str,
    bars: Vec<Bar<'_>>,
) -> Result<Option<String>> {
    let Some(longest_note) = bars.iter().map(|bar| bar.note.len()).max() else { return Ok(None) };
    // A character takes a little more than a hundredth of the axis.
    let room = 1.06 + 0.015 * longest_note as f64;
    let top = room * bars.iter().flat_map(|bar| bar.values).fold(0.0, f64::max);
    page(report, title, names, 24 * bars.len() as u32 + 70, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .margin_left(215)
            .x_label_area_size(44)
            .build_cartesian_2d(0.0..top, -0.5..bars.len() as f64 - 0.5)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().max_light_lines(0).bold_line_style(GRID).label_style((FONT, 15));
        mesh.x_label_formatter(&|&value| format!("{}", value as f32));
        mesh.x_desc(x_name).draw()?;
        let text = TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Right, VPos::Center));
        for (place, Bar { name, values: [ours, theirs], note }) in bars.iter().rev().enumerate() {
            let (y, canvas) = (place as f64, chart.plotting_area());
            canvas.draw(&Rectangle::new([(0.0, y - 0.3), (*ours, y + 0.3)], OURS.filled()))?;
            let mark = [(*theirs, y - 0.5), (*theirs, y + 0.5)];
            canvas.draw(&PathElement::new(mark, THEIRS.stroke_width(3)))?;
            canvas.draw(&Text::new(note.as_str(), (top, y), &text))?;
            let (left, middle) = chart.backend_coord(&(0.0, y));
            area.draw_text(name, &text, (left - 8, middle - HEADER as i32))?;
        }
        Ok(())
    })
}

/// A chart with its title, the card's name, and a legend of our colour and the baseline's.
fn page(
    report: &Report,
    title: &str,
    names: [&str; 2],
    height: u32,
    body: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<Option<String>> {
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (960, HEADER + height)).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(title, &(FONT, 24).into(), (20, 14))?;
        root.draw_text(&report.device.name, &(FONT, 16).into(), (20, 46))?;
        for ((name, colour), y) in names.into_iter().zip([OURS, THEIRS]).zip([18, 42]) {
            root.draw(&Rectangle::new([(770, y), (790, y + 10)], colour.filled()))?;
            root.draw_text(name, &(FONT, 16).into(), (798, y))?;
        }
        body(&root.split_vertically(HEADER).1)?;
        root.present()?;
    }
    Ok(Some(svg))
}

/// Both rivals' values over a logarithmic axis of sizes.
fn lines(
    area: &Area<'_>,
    points: &[Point],
    [x_name, y_name]: [&str; 2],
    log_y: bool,
) -> Result<()> {
    let x = |point: &Point| (point.size as f64).log2();
    let y = |value: f64| if log_y { value.log10() } else { value };
    let heights = || points.iter().flat_map(|point| point.values).map(y);
    let (low, high) = (heights().fold(f64::MAX, f64::min), heights().fold(f64::MIN, f64::max));
    let y_range = if log_y { low.floor()..high.floor() + 1.0 } else { 0.0..1.1 * high };
    // As many labels as whole steps make the ticks fall on powers.
    let y_labels = if log_y { (y_range.end - y_range.start) as usize + 1 } else { 8 };
    let (first, last) = (x(&points[0]).floor(), x(&points[points.len() - 1]).ceil());

    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(if log_y { 76 } else { 56 })
        .build_cartesian_2d(first - 0.4..last + 0.4, y_range)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style((FONT, 15))
        .x_labels(((last - first) as usize + 1).min(10))
        .y_labels(y_labels)
        .x_label_formatter(&|power| size_label(power.exp2()))
        .y_label_formatter(&|&y| format!("{}", if log_y { 10f64.powf(y) as f32 } else { y as f32 }))
        .x_desc(x_name)
        .y_desc(y_name)
        .draw()?;
    for (rival, colour) in [(1, THEIRS), (0, OURS)] {
        let line = points.iter().map(|point| (x(point), y(point.values[rival])));
        chart.draw_series(LineSeries::new(line, colour.filled().stroke_width(2)).point_size(3))?;
    }
    Ok(())
}

fn size_label(size: f64) -> String {
    match size {
        ..16_000.0 => format!("{size:.0}"),
        ..1_000_000.0 => format!("{:.0} Ki", size / 1024.0),
        _ => format!("{:.0} Mi", size / 1024.0 / 1024.0),
    }
}
