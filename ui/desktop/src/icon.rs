//! The pictures of the tray and the window, as RGBA pixels. They are drawn with round strokes, so they need no font.

use std::f32::consts::PI;

pub const SIDE: u32 = 64;
const CORNER_RADIUS: f32 = 14.0;
/// A third digit would make them too thin for a panel. The menu has the true count.
const MAX_COUNT: usize = 99;

type Colour = [u8; 3];
// The colours of themes/dark.toml.
const BACKGROUND: Colour = [0x16, 0x18, 0x1d];
const ACCENT: Colour = [0x7f, 0xb0, 0xf0];
const ATTENTION: Colour = [0xf0, 0xb9, 0x5e];
const FADED: Colour = [0x64, 0x6d, 0x7b];

type Point = [f32; 2];

struct Stroke {
    points: Vec<Point>,
    width: f32,
    colour: Colour,
}

pub fn logo() -> Vec<u8> {
    draw_prompt(ACCENT, ATTENTION)
}

pub fn faded_logo() -> Vec<u8> {
    draw_prompt(FADED, FADED)
}

/// It is the same picture as `linux/ws-desktop.svg`.
fn draw_prompt(arrow: Colour, cursor: Colour) -> Vec<u8> {
    let arrow = Stroke { points: vec![[15.0, 19.0], [28.0, 32.0], [15.0, 45.0]], width: 6.5, colour: arrow };
    let cursor = Stroke { points: vec![[35.0, 45.0], [49.0, 45.0]], width: 6.5, colour: cursor };
    draw(BACKGROUND, &[arrow, cursor])
}

/// The number fills the icon, since a badge in its corner could not be read on a panel.
pub fn count(count: usize) -> Vec<u8> {
    let digits = count.min(MAX_COUNT).to_string();
    let scale = if digits.len() == 1 { 1.0 } else { 0.85 };
    let mut strokes = Vec::new();
    for (index, digit) in digits.chars().enumerate() {
        let centre = 32.0 + 27.0 * (index as f32 - (digits.len() - 1) as f32 / 2.0);
        let place = |[x, y]: Point| [centre + x * scale, 32.0 + y * scale];
        let points = outline(digit).into_iter().map(place).collect();
        strokes.push(Stroke { points, width: 7.5 * scale, colour: BACKGROUND });
    }
    draw(ATTENTION, &strokes)
}

/// One stroke around the origin, about 20 wide and 36 high.
fn outline(digit: char) -> Vec<Point> {
    match digit {
        '0' => arc([0.0, 0.0], [10.5, 18.0], 0, 360),
        '1' => vec![[-7.0, -11.0], [2.0, -18.0], [2.0, 18.0]],
        '2' => [arc([0.0, -8.5], [10.0, 9.5], 195, 395), vec![[-10.0, 18.0], [10.5, 18.0]]].concat(),
        '3' => [arc([-0.5, -9.5], [9.5, 8.5], 205, 450), arc([-0.5, 8.5], [10.5, 9.5], 270, 515)].concat(),
        '4' => vec![[11.5, 9.0], [-11.5, 9.0], [5.5, -18.0], [5.5, 18.0]],
        '5' => [vec![[9.0, -18.0], [-7.0, -18.0]], arc([-0.5, 7.0], [11.0, 11.0], 225, 505)].concat(),
        '6' => [vec![[4.0, -18.0]], arc([0.0, 7.5], [10.5, 10.5], 210, 570)].concat(),
        '7' => vec![[-10.5, -18.0], [10.5, -18.0], [-4.0, 18.0]],
        '8' => [arc([0.0, -9.5], [9.0, 8.5], 90, 450), arc([0.0, 8.5], [10.5, 9.5], 270, 630)].concat(),
        _ => outline('6').into_iter().map(|[x, y]| [-x, -y]).collect(),
    }
}

/// A part of an ellipse. Degrees go clockwise from the right.
fn arc([x, y]: Point, [across, down]: Point, from: u16, to: u16) -> Vec<Point> {
    let angles = (from..=to).step_by(5).map(|degrees| f32::from(degrees) * PI / 180.0);
    angles.map(|angle| [x + across * angle.cos(), y + down * angle.sin()]).collect()
}

fn distance_to_line([x, y]: Point, [from_x, from_y]: Point, [to_x, to_y]: Point) -> f32 {
    let [across, down] = [to_x - from_x, to_y - from_y];
    let along = ((x - from_x) * across + (y - from_y) * down) / (across * across + down * down).max(f32::EPSILON);
    let along = along.clamp(0.0, 1.0);
    (x - from_x - along * across).hypot(y - from_y - along * down)
}

/// How much of a pixel is within `reach` of something that is `distance` from its middle.
fn coverage(distance: f32, reach: f32) -> f32 {
    (reach - distance + 0.5).clamp(0.0, 1.0)
}

/// Draws strokes on a square with round corners.
fn draw(background: Colour, strokes: &[Stroke]) -> Vec<u8> {
    let half = SIDE as f32 / 2.0;
    let mut pixels = Vec::new();
    for index in 0..SIDE * SIDE {
        let point = [index % SIDE, index / SIDE].map(|whole| whole as f32 + 0.5);
        let mut colour = background.map(f32::from);
        for stroke in strokes {
            let distances = stroke.points.windows(2).map(|ends| distance_to_line(point, ends[0], ends[1]));
            let share = coverage(distances.fold(f32::MAX, f32::min), stroke.width / 2.0);
            for (channel, ink) in colour.iter_mut().zip(stroke.colour) {
                *channel += (f32::from(ink) - *channel) * share;
            }
        }
        let [across, down] = point.map(|at| ((at - half).abs() - (half - CORNER_RADIUS)).max(0.0));
        pixels.extend(colour.map(|channel| channel as u8));
        pixels.push((255.0 * coverage(across.hypot(down), CORNER_RADIUS)) as u8);
    }
    pixels
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_state_has_a_picture_of_its_own() {
        let pictures: BTreeSet<_> = (1..=12).map(count).chain([logo(), faded_logo()]).collect();
        assert_eq!(pictures.len(), 14);
        assert!(pictures.iter().all(|pixels| pixels.len() == (SIDE * SIDE * 4) as usize));
        assert_eq!(count(250), count(MAX_COUNT));
    }
}
