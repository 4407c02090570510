from wordshapes.plotting.figures import create_figure, render_svg


def pictures(name, details):
    figure, axes = create_figure(2)
    axes.hist(details["radii"])
    yield render_svg(f"balls-{name}", "Radii", "", figure)
