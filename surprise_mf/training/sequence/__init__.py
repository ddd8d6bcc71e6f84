"""What comes next: NextSVDpp and Trending."""
