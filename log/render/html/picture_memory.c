/* A bad shared access: the block's whole shared memory above, and the bytes round the access below. */
#include "log/render/html/html.h"

#include <math.h>
#include <string.h>

enum { MAP_TOP = 26, MAP_HEIGHT = 42, ZOOM_TOP = 128, ZOOM_HEIGHT = 30, HEIGHT = 232 };
enum { MOST_REGIONS = 64, FEWEST_ZOOM_BYTES = 32, MOST_DRAWN_BYTES = 128, MOST_GRID_LINES = 16, LABEL_WIDTH = 300 };

enum { OUTSIDE_SHARE = 12 /* so that an access just past the end is seen to be past it */, WORD_BYTES = 4 };

struct region {
    const char *name;
    double start, end;
    char style[16];
};

/* A range of addresses, spread over the picture's width. */
struct axis {
    double start, end;
};

struct scene {
    FILE *out;
    double address, size, align;
    struct region regions[MOST_REGIONS + 2];
    size_t region_count;
    double memory_end;
    struct axis map, zoom;
};

static double x_of(struct axis axis, double address)
{
    return PICTURE_MARGIN +
           PICTURE_INNER * (fmin(fmax(address, axis.start), axis.end) - axis.start) / (axis.end - axis.start);
}

static void add_region(struct scene *scene, const char *name, double start, double size, int colour)
{
    struct region *region = &scene->regions[scene->region_count++];
    *region = (struct region){name, start, start + size, "reserved"};
    if (colour >= 0)
        snprintf(region->style, sizeof region->style, "colour%d", colour % PICTURE_COLOURS);
    scene->memory_end = fmax(scene->memory_end, region->end);
}

static void collect_regions(struct scene *scene, const struct launch_record *launch)
{
    double lowest = INFINITY, listed = 0;
    size_t count = launch->variable_count < MOST_REGIONS ? launch->variable_count : MOST_REGIONS;
    for (size_t i = 0; i < count; i++) {
        const struct logged_variable *variable = &launch->variables[i];
        /* An extern array has no size of its own: it is the dynamic memory. */
        double size = variable->size_bytes ? variable->size_bytes : launch->dynamic_shared_bytes;
        add_region(scene, variable->name, variable->offset, size, (int)i);
        lowest = fmin(lowest, variable->offset);
        listed += size;
    }
    if (count && listed <= launch->static_shared_bytes && launch->dynamic_shared_bytes)
        add_region(scene, "dynamic", scene->memory_end, launch->dynamic_shared_bytes, (int)count);
    if (count && lowest > 0)
        add_region(scene, "reserved", 0, lowest, -1);
}

static void draw_regions(const struct scene *scene, struct axis axis, double top, double height, bool labelled)
{
    svg_box(scene->out, "nothing", PICTURE_MARGIN, top, PICTURE_INNER, height);
    for (const struct region *region = scene->regions; region < scene->regions + scene->region_count; region++) {
        double left = x_of(axis, region->start), width = x_of(axis, region->end) - left;
        if (width <= 0)
            continue;
        svg_box(scene->out, region->style, left, top, width, height);
        if (!labelled)
            continue;
        svg_text(scene->out, "strong middle", left + width / 2, top + height / 2 - 3, width - 6, "%s", region->name);
        svg_text(scene->out, "middle", left + width / 2, top + height / 2 + 12, width - 6, "%.0f B",
                 region->end - region->start);
    }
}

static void draw_map(const struct scene *scene)
{
    FILE *out = scene->out;
    double bottom = MAP_TOP + MAP_HEIGHT, left = x_of(scene->map, scene->zoom.start),
           right = x_of(scene->map, scene->zoom.end);
    fprintf(out, "<path class=\"lens\" d=\"M%.1f %.0fH%.1fL%d %dH%dz\"/>\n", left, bottom, right,
            PICTURE_WIDTH - PICTURE_MARGIN, ZOOM_TOP, PICTURE_MARGIN);
    draw_regions(scene, scene->map, MAP_TOP, MAP_HEIGHT, true);
    svg_text(out, "faint", PICTURE_MARGIN, MAP_TOP - 8, PICTURE_INNER, "the block's shared memory");
    if (scene->memory_end)
        svg_text(out, "faint end", fmax(x_of(scene->map, scene->memory_end), LABEL_WIDTH), MAP_TOP - 8, LABEL_WIDTH,
                 "ends at %.0f", scene->memory_end);
    svg_box(out, "bad", x_of(scene->map, scene->address) - 1.5, MAP_TOP - 3, 3, MAP_HEIGHT + 6);
}

static void draw_grid(const struct scene *scene)
{
    FILE *out = scene->out;
    double bytes = scene->zoom.end - scene->zoom.start, step = scene->align;
    for (int i = 0; bytes <= MOST_DRAWN_BYTES && i < bytes; i++) {
        double x = x_of(scene->zoom, scene->zoom.start + i);
        svg_line(out, "byte", x, ZOOM_TOP, x, ZOOM_TOP + ZOOM_HEIGHT);
    }
    while (bytes / step > MOST_GRID_LINES)
        step *= 2;
    for (int i = 0; i * step <= bytes; i++) {
        double address = scene->zoom.start + i * step, x = x_of(scene->zoom, address);
        svg_line(out, "grid", x, ZOOM_TOP - 5, x, ZOOM_TOP + ZOOM_HEIGHT + 7);
        svg_text(out, "faint middle", svg_clamp(x, 48), ZOOM_TOP + ZOOM_HEIGHT + 21, PICTURE_INNER * step / bytes,
                 "%.0f", address);
    }
}

static void draw_alternative(const struct scene *scene, double address)
{
    double left = x_of(scene->zoom, address),
           width = x_of(scene->zoom, address + fmin(scene->size, scene->align)) - left;
    svg_box(scene->out, "good", left + 1, ZOOM_TOP + ZOOM_HEIGHT + 32, width - 2, 24);
    svg_text(scene->out, "good-text middle", left + width / 2, ZOOM_TOP + ZOOM_HEIGHT + 48, width - 4,
             "%.0f is aligned", address);
}

static void draw_zoom(const struct scene *scene, double excess)
{
    FILE *out = scene->out;
    double left = x_of(scene->zoom, scene->address), right = x_of(scene->zoom, scene->address + scene->size);
    draw_regions(scene, scene->zoom, ZOOM_TOP, ZOOM_HEIGHT, false);
    svg_box(out, "bad", left, ZOOM_TOP, right - left, ZOOM_HEIGHT);
    draw_grid(scene);
    svg_text(out, "bad-text middle", svg_clamp((left + right) / 2, LABEL_WIDTH), ZOOM_TOP - 12, LABEL_WIDTH,
             "%.0f bytes at %.0f", scene->size, scene->address);
    if (excess) {
        draw_alternative(scene, scene->address - excess);
        draw_alternative(scene, scene->address - excess + scene->align);
    }
}

static void put_caption(const struct scene *scene, const char *variable, double excess)
{
    FILE *out = scene->out;
    fprintf(out, BEGIN_CAPTION "The access covers bytes %.0f to %.0f", scene->address,
            scene->address + scene->size - 1);
    for (const struct region *region = scene->regions; variable && region < scene->regions + scene->region_count;
         region++) {
        if (strcmp(region->name, variable) != 0)
            continue;
        fprintf(out, ", at offset %.0f of <code>", scene->address - region->start);
        put_markup(out, variable);
        fprintf(out, "</code>, which has %.0f bytes", region->end - region->start);
        break;
    }
    if (excess)
        fprintf(out, ". It must start on a line of the %.0f-byte grid, and starts %.0f past one", scene->align, excess);
    fputs("." END_CAPTION, out);
}

void picture_memory(FILE *out, const struct memory_picture *access, const struct launch_record *launch)
{
    /* An address far outside the 32-bit window is drawn at its edge. */
    struct scene scene = {.out = out,
                          .address = fmin(fmax((double)access->address, INT32_MIN), UINT32_MAX),
                          .size = fmax(access->size_bytes, 1),
                          .align = fmax(access->align, 1)};
    if (launch)
        collect_regions(&scene, launch);
    double excess = scene.address - floor(scene.address / scene.align) * scene.align;
    if (scene.align == 1)
        scene.align = fmod(scene.address, WORD_BYTES) == 0 ? WORD_BYTES : 1; /* only a ruler then */
    /* A long copy that starts off the grid is shown by its start. */
    double shown = excess ? fmin(scene.size, 2 * scene.align) : scene.size;
    double side = ceil(fmax(scene.align, (FEWEST_ZOOM_BYTES - shown) / 2) / scene.align) * scene.align;
    scene.zoom =
        (struct axis){scene.address - excess - side, ceil((scene.address + shown) / scene.align) * scene.align + side};
    scene.map = (struct axis){fmin(0, scene.address), fmax(scene.memory_end, scene.address + scene.size)};
    if (scene.map.end > scene.memory_end)
        scene.map.end += (scene.map.end - scene.map.start) / OUTSIDE_SHARE;
    svg_begin(out, "memory", excess ? HEIGHT : HEIGHT - 40,
              "Shared memory, with the faulty access on its alignment grid");
    draw_map(&scene);
    draw_zoom(&scene, excess);
    put_caption(&scene, access->variable, excess);
}
